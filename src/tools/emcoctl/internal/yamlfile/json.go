package yamlfile

import (
	"encoding/json"
)

// JSON converts n with its YAML types.
func (n Node) JSON() (json.RawMessage, error) {
	switch {
	case n.IsMapping():
		return n.objectJSON()
	case n.IsList():
		return n.arrayJSON()
	}
	value, written := n.Scalar()
	// A float64 would turn the version 1.10 into 1.1, and round long integers.
	if _, isFloat := value.(float64); isFloat && json.Valid([]byte(written)) {
		return json.RawMessage(written), nil
	}
	scalar, err := json.Marshal(value)
	if err != nil {
		return nil, n.Position().Errorf("%s is not a JSON number; put it in quotes", written)
	}
	return scalar, nil
}

func (n Node) objectJSON() (json.RawMessage, error) {
	object := map[string]json.RawMessage{}
	for _, entry := range n.Entries() {
		if entry.key.node.ShortTag() != "!!str" {
			return nil, entry.key.Position().Errorf("invalid YAML: key %s is not a string; put it in quotes", entry.Key)
		}
		value, err := entry.Value.JSON()
		if err != nil {
			return nil, err
		}
		object[entry.Key] = value
	}
	return json.Marshal(object)
}

func (n Node) arrayJSON() (json.RawMessage, error) {
	array := []json.RawMessage{}
	for _, item := range n.Items() {
		value, err := item.JSON()
		if err != nil {
			return nil, err
		}
		array = append(array, value)
	}
	return json.Marshal(array)
}
