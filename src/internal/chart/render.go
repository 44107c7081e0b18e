package chart

import (
	"fmt"
	"slices"

	helm "helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/engine"

	"emco/src/internal/archive"
)

// render is the child's side of Pool.Render. It takes the steps of helm install.
func render(in Input) (Output, error) {
	var p profile
	if len(in.Profile) > 0 {
		var err error
		if p, err = readProfile(in.Profile); err != nil {
			return Output{}, fmt.Errorf("profile: %w", err)
		}
	}
	c, err := loadWithProfile(in, p)
	if err != nil {
		return Output{}, err
	}
	values, err := chartutil.ReadValues(p.values)
	if err != nil {
		return Output{}, fmt.Errorf("profile: %s: %w", p.valuesFile, plainYAMLError(err))
	}
	overrideWarnings, err := applyOverrides(values, in.Overrides)
	if err != nil {
		return Output{}, err
	}
	if err := chartutil.ProcessDependenciesWithMerge(c, values); err != nil {
		return Output{}, err
	}

	release := chartutil.ReleaseOptions{Name: in.Release, Namespace: in.Namespace, Revision: 1, IsInstall: true}
	const skipSchemas = true // Helm's check follows file: and http: references
	scope, err := chartutil.ToRenderValuesWithSchemaValidation(c, values, release, defaultCapabilities(), skipSchemas)
	if err != nil {
		return Output{}, err
	}
	merged, err := scope.Table("Values")
	if err != nil {
		return Output{}, err
	}
	schemaWarnings, err := validate(c, merged)
	if err != nil {
		return Output{}, err
	}

	// The default engine has no cluster, no DNS and no environment.
	rendered, err := engine.Render(c, scope)
	if err != nil {
		return Output{}, err
	}
	out, err := collect(c.CRDObjects(), rendered)
	if err != nil {
		return Output{}, err
	}
	out.Warnings = slices.Concat(p.warnings, overrideWarnings, schemaWarnings, out.Warnings)
	for i, warning := range out.Warnings {
		out.Warnings[i] = oneLine(warning)
	}
	return out, nil
}

func loadWithProfile(in Input, p profile) (*helm.Chart, error) {
	u, err := unpack(in.Chart, archive.NewBudget())
	if err != nil {
		return nil, err
	}
	root, err := u.rootFor(in.App)
	if err != nil {
		return nil, err
	}
	folder := u.folder.Sub(root)
	if err := p.copyOver(folder, in.App, root); err != nil {
		return nil, fmt.Errorf("profile: %w", err)
	}
	return loadInstallable(folder, u.budget)
}
