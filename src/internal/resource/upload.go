package resource

import (
	"bytes"
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"net/textproto"

	"emco/src/internal/access"
	"emco/src/internal/dialect"
	"emco/src/internal/fault"
)

// read returns the parts "metadata" and "file" of a multipart request. The file may be missing.
func (u *Upload) read(r *Request) (document, file []byte, err error) {
	whole := u.Limit + 2*MaxDocument
	if r.ContentLength > whole {
		return nil, nil, errTooLarge("the file", u.Limit)
	}
	r.Body = http.MaxBytesReader(nil, r.Body, whole)
	parts, err := r.MultipartReader()
	if err != nil {
		return nil, nil, fault.Malformed.Errorf(`the body must be multipart/form-data with the parts "metadata" and "file"`)
	}
	for {
		part, err := parts.NextPart()
		if errors.Is(err, io.EOF) {
			break
		}
		if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
			return nil, nil, errTooLarge("the multipart body", whole)
		}
		if err != nil {
			return nil, nil, errUnreadable("the multipart body", err)
		}
		switch name := part.FormName(); {
		case name == "metadata" && document == nil:
			document, err = readAtMost(part, MaxDocument, `the part "metadata"`)
		case name == "file" && file == nil:
			file, err = readAtMost(part, u.Limit, "the file")
		case name == "metadata" || name == "file":
			err = fault.Malformed.Errorf("the part %q is there twice", name)
		default:
			fault.Warn(r.Context(), "unknown part %q was dropped", name)
		}
		if err != nil {
			return nil, nil, err
		}
	}
	if len(document) == 0 {
		return nil, nil, fault.Invalid.Errorf(`the part "metadata", which holds the JSON document, is missing`)
	}
	return document, file, nil
}

// Reply answers a GET of one item: with its document, or with its file if the
// Accept header asks for that.
func (k Kind[T]) Reply(r *Request, db DB, item Item[T]) (*Reply, error) {
	accept := fileType(r.Request)
	if k.Upload == nil || accept == "" {
		return JSON(http.StatusOK, k.shown(r, item))
	}
	call := access.From(r.Context())
	if err := call.Require(k.writeRole(), access.ProjectOf(item.Key), k.download()); err != nil {
		return nil, err // the route may be another kind's
	}
	call.Sensitive = true
	file, err := db.GetBlob(r.Context(), item.File)
	if err != nil {
		return nil, err
	}
	if accept == octets {
		return &Reply{Status: http.StatusOK, ContentType: octets, Body: file}, nil
	}
	document, err := dialect.Marshal(item.Doc, r.release.Spelling())
	if err != nil {
		return nil, err
	}
	var body bytes.Buffer
	w := multipart.NewWriter(&body)
	err = errors.Join(
		writePart(w, "metadata", "", "application/json", document),
		writePart(w, "file", k.Upload.Filename, octets, file),
		w.Close())
	return &Reply{Status: http.StatusOK, ContentType: w.FormDataContentType(), Body: body.Bytes()}, err
}

func writePart(w *multipart.Writer, name, filename, contentType string, data []byte) error {
	params := map[string]string{"name": name}
	if filename != "" {
		params["filename"] = filename
	}
	part, err := w.CreatePart(textproto.MIMEHeader{
		"Content-Disposition": {mime.FormatMediaType("form-data", params)},
		"Content-Type":        {contentType},
	})
	if err == nil {
		_, err = part.Write(data)
	}
	return err
}
