package tool_test

import (
	"context"
	"encoding/json"
	"fmt"

	"atelier/engine/tool"
)

func ExampleNew() {
	type stay struct {
		Nights int  `json:"nights" jsonschema:"How long the stay is."`
		Meals  bool `json:"meals,omitempty"`
	}
	quote := tool.New("quote", "Prices a stay.", func(_ context.Context, s stay) (string, error) {
		return fmt.Sprintf("%d euros", 80*s.Nights), nil
	})
	quote.Idempotent = true // so that a call which is cut off runs again without asking

	fmt.Println(string(quote.Parameters))
	result, err := quote.Run(context.Background(), tool.Call{Args: json.RawMessage(`{"nights":3}`)})
	fmt.Println(result.Text, err)
	// Output:
	// {"type":"object","properties":{"nights":{"type":"integer","description":"How long the stay is."},"meals":{"type":"boolean"}},"required":["nights"],"additionalProperties":false}
	// 240 euros <nil>
}
