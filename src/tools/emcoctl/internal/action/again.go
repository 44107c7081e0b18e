package action

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"strings"

	"emco/src/tools/emcoctl/internal/anchor"
	"emco/src/tools/emcoctl/internal/client"
	"emco/src/tools/emcoctl/internal/compare"
)

// errRefused is a failure to which there is nothing to add to its response.
var errRefused = errors.New("refused")

// requireEqual judges a create that was answered with 409. It succeeds if what
// exists is what was sent.
func (r Runner) requireEqual(ctx context.Context, step Step, refusal client.Response) error {
	differences, err := r.differences(ctx, step, refusal)
	switch {
	case err != nil:
		return fmt.Errorf("cannot compare with %s: %w", step.item, err)
	case len(differences) > 0:
		return fmt.Errorf("%s exists and differs; \"emcoctl update -f\" would send these changes:\n  %s", step.item, strings.Join(differences, "\n  "))
	}
	r.Reporter.Note(fmt.Sprintf("Unchanged: %s exists and equals the document", step.item))
	return nil
}

func (r Runner) differences(ctx context.Context, step Step, refusal client.Response) ([]string, error) {
	parts, err := partsOf(step.Request)
	if err != nil {
		return nil, err
	}
	read := client.Request{Method: http.MethodGet, Anchor: *step.item, Dialect: compare.Dialect(parts["metadata"])}
	stored, err := r.read(ctx, read)
	if err != nil {
		return nil, err
	}
	differences, err := compare.Documents(parts["metadata"], stored, refusal.Warnings)
	if err != nil {
		return nil, errors.New("the reply is not JSON")
	}
	if _, ok := parts["files"]; ok {
		return nil, errors.New("its files cannot be read back")
	}
	if file, ok := parts["file"]; ok {
		read.Download = true
		if stored, err = r.read(ctx, read); err != nil {
			return nil, err
		}
		if !compare.SameFile(file, stored) {
			differences = append(differences, "file: the contents differ")
		}
	}
	return differences, nil
}

// read quotes no reply in an error, as it may be a kubeconfig.
func (r Runner) read(ctx context.Context, request client.Request) ([]byte, error) {
	response, err := r.Client.Do(ctx, request)
	switch {
	case err != nil:
		return nil, err
	case response.Code == http.StatusNotFound && !request.Download:
		return nil, errRefused // the conflict is with something else
	case !response.OK():
		return nil, fmt.Errorf("reading it gives code %d", response.Code)
	}
	return response.Body, nil
}

// partsOf returns a request's form by name. Plain JSON counts as "metadata".
func partsOf(request client.Request) (map[string][]byte, error) {
	_, params, err := mime.ParseMediaType(request.ContentType)
	if err != nil || params["boundary"] == "" {
		return map[string][]byte{"metadata": request.Body}, err
	}
	parts := map[string][]byte{}
	form := multipart.NewReader(bytes.NewReader(request.Body), params["boundary"])
	for {
		part, err := form.NextPart()
		if errors.Is(err, io.EOF) {
			return parts, nil
		}
		if err != nil {
			return nil, err
		}
		if parts[part.FormName()], err = io.ReadAll(part); err != nil {
			return nil, err
		}
	}
}

// alreadyLive reports whether an action was refused only because it is done.
func (r Runner) alreadyLive(ctx context.Context, action anchor.Anchor, refusal client.Response) bool {
	name := action.Action()
	if name != "approve" && name != "instantiate" && name != "apply" {
		return false
	}
	// Live networks can be applied again, so a 409 may be about a change to them.
	// And the original EMCO has other codes too. There the text has to say it.
	conflict := refusal.Code == http.StatusConflict
	plausible := conflict || refusal.Code == http.StatusBadRequest || refusal.Code == http.StatusInternalServerError
	saysSo := plausible && bytes.Contains(bytes.ToLower(refusal.Body), []byte("already"))
	if !saysSo && (!conflict || name == "apply") {
		return false
	}
	status, err := r.Client.Status(ctx, action)
	if err != nil || (status.Phase != client.Instantiating && status.Phase != client.Instantiated && status.Phase != client.InstantiateFailed) {
		return false
	}
	_, owner, _ := action.Owner()
	r.Reporter.Note(fmt.Sprintf("Unchanged: %s is already live (%s)", owner, status))
	return true
}
