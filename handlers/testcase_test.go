package handlers_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAThreadIsSavedAsATestFromItsMenu(t *testing.T) {
	t.Parallel()
	_, agents := loadTemplate(t, "helpdesk")
	s := siteOf(t, agents...)
	b := s.visit("/studio/ui/threads/" + s.converse("helpdesk", "What is the return policy?"))
	b.click("#thread-bar .more")
	b.see(".manage:popover-open a", "Save as test")
	b.inspect("save-as-test")
	saved := s.fetch(b.await(`all(".manage a", "Save as test")[0]?.getAttribute("href")`), nil)
	assert.Equal(t, "attachment; filename=what-is-the-return-policy.yaml", saved.header.Get("Content-Disposition"))
	assert.Contains(t, saved.body, "  delegated_to: [research_expert]\n  never_delegated_to: [billing_expert]\n  called: [lookup]\n")

	empty := s.fetch("/studio/ui/threads/"+s.converse("helpdesk")+"/test.yaml", nil)
	assert.Equal(t, http.StatusConflict, empty.status)
	assert.Contains(t, empty.body, "This thread has no message to play again")
}
