package agent

import (
	"bytes"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/google/uuid"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"atelier/engine/files"
	"atelier/engine/graph"
	"atelier/engine/llm"
)

// maxAttachedText bounds the text files of one message to an agent that must be sent them whole, in bytes.
const maxAttachedText = 200_000

// Attachment is a text file or an image that a person sends with a message.
type Attachment struct {
	Name string
	Data []byte
}

// Attach returns the update that tells the agent a text, with attachments. An
// image goes to the model. A text file joins the thread's files if the agent has
// the file tools, and is otherwise quoted in the message.
func (a *Agent) Attach(text string, attachments []Attachment) (graph.Update, error) {
	message := llm.Message{ID: uuid.NewString(), Role: llm.Human, Text: text}
	var update graph.Update
	for _, one := range attachments {
		name := path.Base(strings.ReplaceAll(one.Name, `\`, "/"))
		if image, err := NewImage(name, one.Data); image.MediaType != "" {
			if err != nil {
				return nil, err
			}
			message.Images = append(message.Images, image)
			continue
		}
		content, err := attachedText(name, one.Data)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(message.Extra.Attached, func(other llm.Attached) bool { return other.Name == name }) {
			return nil, fmt.Errorf("two of the files are named %s: rename one", name)
		}
		attached := llm.Attached{Name: name, Size: len(content), At: len(message.Text)}
		if a.config.DefaultTools {
			if attached.Path, err = files.Clean(attachedFolder + "/" + name); err != nil || attached.Path == attachedFolder {
				return nil, fmt.Errorf("%q cannot be a file's name: rename it", one.Name)
			}
			update = append(update, Files.Put(attached.Path, files.NewFile(content)))
			message.Text += fmt.Sprintf("\n\nAttached, among your files: %s", attached.Path)
		} else if message.Text += fmt.Sprintf("\n\nAttached, the file %s:\n%s", name, content); len(message.Text)-len(text) > maxAttachedText {
			return nil, fmt.Errorf("the agent %s has no file tools, so it takes at most %d kB of attached text: send less of %s, or set default_tools",
				a.Name(), maxAttachedText/1000, name)
		}
		message.Extra.Attached = append(message.Extra.Attached, attached)
	}
	return append(update, Messages.Add(message)), nil
}

// NewImage checks that a model can take an image. If only its size is wrong, the MediaType is still set.
func NewImage(name string, data []byte) (llm.Image, error) {
	image := llm.Image{MediaType: http.DetectContentType(data), Data: data}
	switch {
	case !slices.Contains(imageTypes, image.MediaType):
		return llm.Image{}, fmt.Errorf("the image %s is no PNG, JPEG, GIF or WebP: convert it", name)
	case len(data) > maxImage:
		return image, fmt.Errorf("the image %s has %d bytes, and a model takes at most %d: scale it down", name, len(data), maxImage)
	}
	return image, nil
}

// attachedText returns a file as UTF-8 without a byte order mark.
func attachedText(name string, data []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(encoding.Nop.NewDecoder()), data)
	switch {
	case err != nil || !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0 || bytes.HasPrefix(text, []byte("%PDF-")):
		return nil, fmt.Errorf("the file %s is neither Unicode text nor a PNG, JPEG, GIF or WebP image: save it as UTF-8 text", name)
	case len(text) == 0:
		return nil, fmt.Errorf("the file %s is empty: attach another file", name)
	case len(text) > files.MaxSize:
		return nil, fmt.Errorf("cannot attach %s: %w", name, files.ErrTooLarge)
	}
	return text, nil
}
