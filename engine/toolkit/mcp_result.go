package toolkit

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"atelier/engine/llm"
	"atelier/engine/tool"
)

const (
	// maxImageBytes is 5 MiB in base64. A provider that refuses an image refuses every later turn too.
	maxImageBytes = 5 << 20 / 4 * 3
	maxImages     = 8
)

var imageTypes = []string{"image/png", "image/jpeg", "image/gif", "image/webp"}

// mcpOutput gathers the parts of a reply.
type mcpOutput struct {
	texts  []string
	images []llm.Image
	blobs  [][]byte
}

// result turns a reply into what the model reads, which is an error if the tool failed.
func (s *mcpSession) result(reply *mcp.CallToolResult) (tool.Result, error) {
	if reply.NeedsInput() {
		return tool.Result{}, errors.New("the server put the call off; make it again")
	}
	var output mcpOutput
	for _, content := range reply.Content {
		output.add(content)
	}
	output.addStructured(reply.StructuredContent)
	said := s.secrets.maskHead(strings.Join(output.texts, "\n"), maxResultBytes)
	if reply.IsError {
		return tool.Result{}, errors.New(cmp.Or(said, "the server gave no reason"))
	}
	return tool.Result{Text: said, Images: output.images}, nil
}

func (o *mcpOutput) notef(format string, args ...any) {
	o.texts = append(o.texts, "["+fmt.Sprintf(format, args...)+"]")
}

func (o *mcpOutput) add(content mcp.Content) {
	switch c := content.(type) {
	case *mcp.TextContent:
		o.texts = append(o.texts, c.Text)
	case *mcp.ImageContent:
		o.addBlob(c.Data, c.MIMEType)
	case *mcp.AudioContent:
		o.addBlob(c.Data, c.MIMEType)
	case *mcp.ResourceLink:
		o.notef("link to %s: %s", c.URI, cmp.Or(c.Description, c.Title, c.Name))
	case *mcp.EmbeddedResource:
		resource := cmp.Or(c.Resource, &mcp.ResourceContents{})
		o.notef("resource %s", resource.URI)
		switch {
		case resource.Blob == nil:
			o.texts = append(o.texts, resource.Text)
		case strings.HasPrefix(resource.MIMEType, "text/"):
			o.texts = append(o.texts, string(resource.Blob))
		default:
			o.addBlob(resource.Blob, resource.MIMEType)
		}
	default:
		o.notef("left out: content that is not a tool's result")
	}
}

// addBlob goes by the bytes, since providers refuse an image under the wrong type.
func (o *mcpOutput) addBlob(data []byte, declared string) {
	o.blobs = append(o.blobs, data)
	switch found := http.DetectContentType(data); {
	case !slices.Contains(imageTypes, found):
		o.notef("left out: %d bytes of %s, which is not a PNG, JPEG, GIF or WebP image", len(data), cmp.Or(declared, found))
	case len(data) > maxImageBytes:
		o.notef("left out: an image of %d bytes, where the most is %d", len(data), maxImageBytes)
	case len(o.images) == maxImages:
		o.notef("left out: an image after the first %d", maxImages)
	default:
		o.images = append(o.images, llm.Image{MediaType: found, Data: data})
	}
}

// addStructured adds a structured result as JSON, unless it repeats the content, as most do.
func (o *mcpOutput) addStructured(value any) {
	if value == nil {
		return
	}
	forms := []any{value}
	if wrapper, ok := value.(map[string]any); ok && len(wrapper) == 1 {
		for _, inner := range wrapper {
			forms = append(forms, inner)
		}
	}
	for _, said := range o.texts {
		var parsed any
		isJSON := json.Unmarshal([]byte(said), &parsed) == nil
		if slices.ContainsFunc(forms, func(form any) bool { return form == any(said) || isJSON && reflect.DeepEqual(form, parsed) }) {
			return
		}
	}
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // it came from JSON
	for _, blob := range o.blobs {
		if len(blob) > 0 && bytes.Contains(encoded.Bytes(), base64.StdEncoding.AppendEncode(nil, blob)) {
			return
		}
	}
	o.texts = append(o.texts, encoded.String())
}
