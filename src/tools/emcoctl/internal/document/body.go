package document

import (
	"bytes"
	"encoding/json"
	"mime/multipart"
	"path/filepath"
)

// Body builds the request body and reads the files that the document names.
func (d Document) Body() (contentType string, body []byte, err error) {
	object, err := json.Marshal(d.Object)
	if err != nil {
		return "", nil, d.Position.Errorf("%w", err)
	}
	if d.File == nil && len(d.Files) == 0 {
		return "application/json", object, nil
	}

	var buffer bytes.Buffer
	form := multipart.NewWriter(&buffer)
	if err := form.WriteField("metadata", string(object)); err != nil {
		return "", nil, err
	}
	if d.File != nil {
		if err := d.writePart(form, *d.File, "file", "filename"); err != nil {
			return "", nil, err
		}
	}
	for _, file := range d.Files {
		if err := d.writePart(form, file, "files", filepath.Base(file.Path)); err != nil {
			return "", nil, err
		}
	}
	if err := form.Close(); err != nil {
		return "", nil, err
	}
	return form.FormDataContentType(), buffer.Bytes(), nil
}

func (d Document) writePart(form *multipart.Writer, a Attachment, field, filename string) error {
	content, err := d.upload(a)
	if err != nil {
		return a.Position.Errorf("%w", err)
	}
	part, err := form.CreateFormFile(field, filename)
	if err != nil {
		return err
	}
	_, err = part.Write(content)
	return err
}
