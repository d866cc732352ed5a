package web

import "atelier/engine"

// status is a dot and a word. The tone gives the dot its colour.
type status struct {
	tone tone
	word string
}

type tone string

const (
	quiet   tone = "quiet"
	running tone = "running"
	waiting tone = "waiting"
	good    tone = "good"
	bad     tone = "bad"
)

// statusOf gives one of the engine's status words its tone. They mean the same
// for a thread, a run, a call, a task and a notification.
func statusOf[S ~string](s S) status {
	word := string(s)
	switch word {
	case "running":
		return status{running, word}
	case "waiting", "paused":
		return status{waiting, word}
	case "unknown":
		return status{waiting, "outcome unknown"}
	case "success", "done", "edited":
		return status{good, word}
	case "error", "failed", "timeout":
		return status{bad, word}
	}
	return status{quiet, word}
}

func threadStatus(s engine.ThreadStatus) status {
	if s == engine.ThreadBusy {
		return status{running, "running"}
	}
	return statusOf(s)
}

func taskStatus(s engine.TaskStatus) status {
	if s == engine.TaskPending {
		return status{quiet, "queued: no free slot"}
	}
	return statusOf(s)
}

func callStatus(s engine.CallStatus) status {
	if s == engine.CallOpen {
		return status{quiet, "unfinished"}
	}
	return statusOf(s)
}
