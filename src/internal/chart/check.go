package chart

import (
	"errors"
	"strings"

	helm "helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/engine"

	"emco/src/internal/archive"
)

// partialSuffix turns a template into a partial by its name. The engine parses
// partials and runs none, which is its only way to parse without rendering.
// Rendering would be too strict: a required value may come from a profile.
const partialSuffix = "/_"

// check is the child's side of Pool.Check.
func check(packed []byte) error {
	u, err := unpack(packed, archive.NewBudget())
	if err != nil {
		return err
	}
	for _, root := range u.roots {
		c, err := loadInstallable(u.folder.Sub(root), u.budget)
		if err != nil {
			return err
		}
		if err := compileSchemas(c); err != nil {
			return err
		}
		makePartials(c)
		if _, err := engine.Render(c, chartutil.Values{}); err != nil {
			return errors.New(strings.ReplaceAll(err.Error(), partialSuffix+":", ":"))
		}
	}
	return nil
}

func compileSchemas(c *helm.Chart) error {
	if _, _, err := compileSchema(c); err != nil {
		return err
	}
	for _, sub := range c.Dependencies() {
		if err := compileSchemas(sub); err != nil {
			return err
		}
	}
	return nil
}

func makePartials(c *helm.Chart) {
	if !isLibrary(c) { // of a library the engine reads only what is a partial already
		for _, template := range c.Templates {
			template.Name += partialSuffix
		}
	}
	for _, sub := range c.Dependencies() {
		makePartials(sub)
	}
}
