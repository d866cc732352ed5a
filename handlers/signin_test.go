package handlers_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"atelier/handlers"
	"atelier/web"
)

func TestAPersonSignsInDecidesUnderTheirNameAndFollowsALinkFromAChat(t *testing.T) {
	t.Parallel()
	_, agents := loadTemplate(t, "helpdesk")
	s := siteOf(t, agents...)
	thread := web.ThreadPath(s.converse("helpdesk", "Refund order A-17."))
	var err error
	s.tokens, err = handlers.ParseTokens("night-shift:0123456789abcdef site:fedcba9876543210:chat")
	require.NoError(t, err)
	s.stop()
	s.serve()

	for _, short := range []string{"/studio", "/studio/", "/studio/ui"} {
		s.visit(short).see(".sign-in", "Sign in to Atelier")
	}
	b := s.visit(thread)
	b.see(".sign-in", "Sign in to Atelier")
	b.inspect("sign-in-empty")
	b.expectRefusal(http.StatusUnauthorized)
	b.expectRefusal(http.StatusForbidden)
	signIn := func(secret string) {
		b.fill("#token", secret)
		b.click(".sign-in button")
	}
	signIn("wrong")
	b.see("#token-error", "none of this server's tokens")
	b.inspect("sign-in")
	signIn("fedcba9876543210")
	b.see("#token-error", "limited to chatting")
	signIn("0123456789abcdef")
	b.decide("Approve")
	b.see(".request-closed", "by night-shift")
	b.see(".signed-in", "night-shift")
	b.inspect("signed-in")

	chat := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintf(w, `<html><link rel="icon" href="data:,"><a id="link" href="%s">Open</a>`, s.url(web.InboxPath))
	}))
	defer chat.Close()
	b.do(chromedp.Navigate(strings.Replace(chat.URL, "127.0.0.1", "localhost", 1)))
	b.click("#link")
	b.see(".bar h1", "Inbox")

	b.click(".signed-in button")
	b.see(".sign-in")
	b.goTo(thread)
	b.see(".sign-in")
}
