package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/url"
	"strings"

	"atelier/engine"
	"atelier/web"
)

// checkNotify never repeats an address, since an incoming webhook's is a secret.
func (s settings) checkNotify() error {
	for flag, address := range map[string]string{"notify-url": s.notifyURL, "public-url": s.publicURL} {
		if u, err := url.Parse(address); address != "" && (err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https")) {
			return fmt.Errorf("--%s, or %s, is no web address: start it with https:// or http://", flag, variable(flag))
		}
	}
	return nil
}

// notice is the body that --notify-url gets. A chat's incoming webhook shows Text, and ignores the rest.
type notice struct {
	Text      string `json:"text"`
	Event     string `json:"event"`
	Link      string `json:"link"`
	Agent     string `json:"agent"`
	ThreadID  string `json:"thread_id"`
	Status    string `json:"status"`
	RequestID string `json:"request_id,omitempty"`
}

func (s settings) notify(ownURL string) engine.Notify {
	base := strings.TrimSuffix(cmp.Or(s.publicURL, ownURL), "/")
	return engine.Notify{URL: s.notifyURL, Body: func(n engine.Notice) json.RawMessage {
		body := notice{Event: "scheduled_run_ended", Link: base + web.ThreadPath(n.Thread.ID), Agent: n.Thread.Agent, ThreadID: n.Thread.ID, Status: string(n.Status)}
		headline, detail := "has finished", n.Answer
		switch n.Status {
		case engine.ThreadFailed:
			headline, detail = "has failed", n.Thread.Error
		case engine.ThreadStopped:
			headline = "was stopped"
		default:
		}
		if headline = "The scheduled run of " + n.Thread.Agent + " " + headline; n.TaskFailed {
			headline += ", and a task of it has failed"
		}
		if r := n.Request; r != nil {
			body.Event, body.RequestID, body.Status = "request_waiting", r.ID, string(engine.ThreadWaiting)
			headline, detail = strings.Join(r.Agents, " › ")+" is waiting for you", web.RequestText(*r)
		}
		body.Text = fmt.Sprintf("%s: %s\n%s", headline, body.Link, quoted(n.Thread.Title+"\n\n"+detail))
		data, _ := json.Marshal(body) // strings cannot fail
		return data
	}}
}

// quotedLength keeps a notice under the 2,000 characters of the strictest chats.
const quotedLength = 1200

// chatMarkup holds what could mention a channel, make a link, or end a code block.
var chatMarkup = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "`", "'", "@", "@\u200b")

// quoted keeps what a person or a model wrote as text in a chat.
func quoted(text string) string {
	runes := []rune(web.Revealed(strings.TrimSpace(text)))
	if len(runes) > quotedLength {
		runes = append(runes[:quotedLength], '…')
	}
	return "```\n" + chatMarkup.Replace(string(runes)) + "\n```"
}
