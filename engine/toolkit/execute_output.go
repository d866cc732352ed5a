package toolkit

import "fmt"

// ends keeps the start and the end of what is written to it, with secrets masked.
type ends struct {
	limit   int
	secrets masker
	// first and last each hold more than is shown, so that a secret which crosses a cut is seen whole.
	first, last []byte
	total       int
}

func (e *ends) Write(p []byte) (int, error) {
	room := e.limit + maskSlack
	e.total += len(p)
	e.first = append(e.first, p[:min(len(p), room-len(e.first))]...)
	if e.last = append(e.last, p...); len(e.last) > 2*room {
		e.last = append(e.last[:0], e.last[len(e.last)-room:]...)
	}
	return len(p), nil
}

func (e *ends) String() string {
	if e.total <= e.limit {
		return text([]byte(e.secrets.Mask(string(e.first))))
	}
	half := e.limit / 2
	return fmt.Sprintf("%s\n[output cut: %d bytes left out here]\n%s",
		text([]byte(e.secrets.MaskStart(string(e.first), half))), e.total-2*half, text([]byte(e.secrets.MaskEnd(string(e.last), half))))
}
