package provider

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"atelier/engine/llm"
)

// Config describes a model of any provider. Nothing is taken from the
// environment or from a credentials file.
type Config struct {
	// Model is the name that the provider knows the model by.
	Model string
	// BaseURL replaces the provider's own address.
	BaseURL string
	// APIKey may be empty for a server of your own.
	APIKey string
	// KeySource names where the key comes from, for the message when it is refused.
	KeySource string
	// MaxTokens bounds a reply, reasoning included. Zero takes the provider's default.
	MaxTokens int
	// Temperature is the provider's default when nil.
	Temperature *float64
	// Reasoning is how hard the model thinks. Empty leaves that to the provider.
	Reasoning llm.Effort
	// OmitReasoning keeps a reply's unsigned reasoning, such as reasoning_content,
	// out of later requests. Some servers require it back, and some refuse it.
	OmitReasoning bool
	// ContextWindow, in tokens, replaces the catalogue's. Ollama loads the model with it.
	ContextWindow int
}

// Vendor is what sets one provider apart before any request is made.
type Vendor struct {
	// Name is what precedes the colon in a model's name.
	Name string
	// BaseURL is the default address, if there is one, and Path what a request adds to it.
	BaseURL, Path string
	// Catalogue is catwalk's id of the provider. Without one it is found by its address.
	Catalogue string
	// SelfHosted says that the user may run the server, which then needs no key.
	SelfHosted bool
	// Free says that no token has a price.
	Free bool
	// OneMaker says that all the models are one maker's, and so may read each other's signatures.
	OneMaker bool
	// ImagesInResults says that a tool's result can hold an image.
	ImagesInResults bool
}

func (c Config) check(v Vendor) error {
	switch {
	case c.Model == "":
		return errors.New("the model has no name: give the one that its provider knows it by")
	case c.APIKey == "" && !v.SelfHosted:
		return fmt.Errorf("%s needs a key: set APIKey", v.Name)
	case c.MaxTokens < 0 || c.ContextWindow < 0:
		return errors.New("MaxTokens and ContextWindow cannot be negative")
	case c.Reasoning != "" && !slices.Contains(llm.Efforts(), c.Reasoning):
		return fmt.Errorf("the reasoning effort %q is unknown: choose from %v", c.Reasoning, llm.Efforts())
	}
	return checkBaseURL(c.BaseURL, v.Path)
}

// checkBaseURL also keeps secrets out of the URL, since messages quote it.
func checkBaseURL(address, added string) error {
	u, err := url.Parse(address)
	switch {
	case err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https"):
		return errors.New("the base URL must start with http:// or https:// and a host, as in http://127.0.0.1:8080")
	case u.User != nil || u.RawQuery != "" || u.Fragment != "":
		return errors.New("the base URL may hold no password or query: remove it, and give a key through api_key_env")
	}
	for end := added; end != ""; end = end[:strings.LastIndex(end, "/")] {
		// A server's own prefix may well end in /chat.
		if strings.HasSuffix(u.Path, end) && end != "/chat" {
			return fmt.Errorf("the base URL ends in %s, which is added to it: remove that part", end)
		}
	}
	return nil
}
