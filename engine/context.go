package engine

import (
	"encoding/json"

	"atelier/engine/graph"
)

// maxContext bounds a run's context, in bytes of JSON. Each run stores it, and a
// command gets it in one variable.
const maxContext = 32 << 10

// encodeContext returns "" for a context without values.
func encodeContext(values graph.RunContext) (string, error) {
	if len(values) == 0 {
		return "", nil
	}
	data, err := json.Marshal(values)
	if err != nil {
		return "", invalid("a value of the context is not JSON (%v): put text in double quotes", err)
	}
	if len(data) > maxContext {
		return "", invalid("the context takes %d bytes, and the limit is %d: put long text in a message or a file", len(data), maxContext)
	}
	if err := graph.CheckNesting(data); err != nil {
		return "", invalid("the context: %v", err)
	}
	return string(data), nil
}

// decodeContext never returns nil, which as input would stand for the last context.
func decodeContext(stored string) (values graph.RunContext, err error) {
	values = graph.RunContext{}
	if stored != "" {
		err = json.Unmarshal([]byte(stored), &values)
	}
	return values, err
}
