package flows

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"emco/src/internal/revision"
)

// volatileLabels differ from pod to pod or from revision to revision.
var volatileLabels = []string{
	"pod-template-hash", "pod-template-generation", "controller-revision-hash", "rollouts-pod-template-hash",
	"statefulset.kubernetes.io/pod-name", "apps.kubernetes.io/pod-index",
	"controller-uid", "batch.kubernetes.io/controller-uid", "job-name", "batch.kubernetes.io/job-name",
	"batch.kubernetes.io/job-completion-index",
	"app.kubernetes.io/version", "helm.sh/chart", revision.Label,
}

func isVolatile(key string) bool { return slices.Contains(volatileLabels, key) }

// parseLabels reads a JSON object. Empty text means no labels.
func parseLabels(text string) (labels.Set, error) {
	var set labels.Set
	if text != "" && json.Unmarshal([]byte(text), &set) != nil {
		return nil, errors.New("is not a JSON object of strings with distinct keys")
	}
	for _, key := range slices.Sorted(maps.Keys(set)) {
		if validation.IsQualifiedName(key) != nil {
			return nil, fmt.Errorf("has %.80q, which is not a label's key", key)
		}
		if validation.IsValidLabelValue(set[key]) != nil {
			return nil, fmt.Errorf("has %.80q, which is not a label's value", set[key])
		}
	}
	return set, nil
}

func (e endpoint) labelSet() labels.Set {
	set := labels.Set{}
	for pair := range strings.SplitSeq(e.Labels, ",") {
		if key, value, ok := strings.Cut(pair, "="); ok {
			set[key] = value
		}
	}
	return set
}

func (e endpoint) withoutVolatileLabels() endpoint {
	e.Labels = strings.Join(slices.DeleteFunc(strings.Split(e.Labels, ","), func(pair string) bool {
		key, _, _ := strings.Cut(pair, "=")
		return isVolatile(key)
	}), ",")
	return e
}
