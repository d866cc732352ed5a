package web

import (
	"net/url"
	"strings"
)

// The Studio's fixed addresses.
const (
	HomePath    = "/studio/ui/"
	InboxPath   = HomePath + "inbox"
	TasksPath   = HomePath + "tasks"
	ThreadsPath = HomePath + "threads"
	SignInPath  = HomePath + "sign-in"
	SignOutPath = HomePath + "sign-out"
	// CountPath gives the number of pending requests, for the title of a tab that is hidden.
	CountPath = HomePath + "count"
	// LivePath takes the place of HomePath in the address of a page's stream.
	LivePath = HomePath + "live/"
)

// ThreadPath is the address of a thread's page.
func ThreadPath(id string) string { return ThreadsPath + "/" + url.PathEscape(id) }

func agentPath(name string) string { return HomePath + "agents/" + url.PathEscape(name) }

func answerPath(requestID string) string {
	return HomePath + "requests/" + url.PathEscape(requestID) + "/answer"
}

func livePath(path string, query url.Values) string {
	return withQuery(LivePath+strings.TrimPrefix(path, HomePath), query)
}

// withQuery adds the parameters that have a value.
func withQuery(path string, query url.Values) string {
	for name := range query {
		if query.Get(name) == "" {
			query.Del(name)
		}
	}
	if len(query) == 0 {
		return path
	}
	return path + "?" + query.Encode()
}
