package agent

import "context"

// masked returns a text and an error without the secrets of the agent or of those above it.
func (a *Agent) masked(ctx context.Context, text string, err error) (string, error) {
	runtime, _ := runtimeOf(ctx)
	for _, link := range runtime.chain(a) {
		text, err = link.secrets.Mask(text), link.secrets.MaskError(err)
	}
	return text, err
}
