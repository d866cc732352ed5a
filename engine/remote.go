package engine

import (
	"context"
	"errors"
	"slices"
	"time"

	"atelier/engine/agent"
	"atelier/engine/internal/host"
	"atelier/models"
)

// A remote agent is in no roster. Its supervisor's entry names it, and so the
// project may have a local agent of the same name.
func (r roster) remote(supervisor, name string) (*agent.Agent, error) {
	if above := r[supervisor]; above != nil {
		for _, sub := range above.Config().Subagents {
			if sub.Agent.Remote() != nil && sub.Agent.Name() == name {
				return sub.Agent, nil
			}
		}
	}
	return nil, notFound("this task runs on another server, but %s no longer has a subagent %s with a url: put that entry back", supervisor, name)
}

func (r roster) hasRemote() bool {
	for _, a := range r {
		if slices.ContainsFunc(a.Config().Subagents, func(sub agent.Subagent) bool { return sub.Agent.Remote() != nil }) {
			return true
		}
	}
	return false
}

// on returns the agent that a name stands for on a thread.
func (r roster) on(t models.Thread, name string) (*agent.Agent, error) {
	switch {
	case t.Remote == "":
		return r.find(name)
	case name != t.Agent:
		return nil, invalid("this task runs on another server, so it cannot change its agent: use %s", t.Agent)
	}
	return r.remote(supervisorOf(t), name)
}

func supervisorOf(task models.Thread) string { return task.Delegators[len(task.Delegators)-1] }

func addressOf(remote host.Remote) string {
	if remote == nil {
		return ""
	}
	return remote.Address()
}

// AgentOf returns the agent that a thread's next input goes to. Unlike Agent, it finds a remote task's.
func (e *Engine) AgentOf(ctx context.Context, threadID string) (*agent.Agent, error) {
	t, err := findThread(e.db.Read(ctx), threadID)
	if err != nil {
		return nil, err
	}
	return e.agents.Load().on(t, t.Agent)
}

var errRemoteFork = invalid("this task runs on another server, which has its real state: change that there, or send the task a message")

// untold is a cancelled task's trouble until its server has been tried.
const untold = "Its server has yet to be told, so it may still be running there."

// settleRemote follows a change of a task's status. With a remote one's
// cancellation it saves that the server must be told, and any other status withdraws that.
func (c *change) settleRemote(t models.Thread) error {
	if t.Remote == "" {
		return nil
	}
	if err := c.DeleteRemoteStop(t.UUID); err != nil || TaskStatus(t.TaskStatus) != TaskCancelled {
		return errors.Join(err, c.setTrouble(t.UUID, ""))
	}
	c.After(c.engine.tender.wake)
	stop := models.RemoteStop{TaskUUID: t.UUID, Agent: t.Agent, Supervisor: supervisorOf(t), Created: models.Now()}
	return errors.Join(c.CreateRemoteStop(&stop), c.setTrouble(t.UUID, untold))
}

func (c *change) setTrouble(taskID, text string) error {
	c.signalAll()
	return c.SetTrouble(taskID, text)
}

// remoteStopWait is how long Stop waits for a remote task's server to be told.
const remoteStopWait = 3 * time.Second

// awaitRemoteStop waits a little for the first attempt to tell a cancelled task's server. Its trouble says how that went.
func (e *Engine) awaitRemoteStop(ctx context.Context, threadID string) {
	ctx, cancel := context.WithTimeout(ctx, remoteStopWait)
	defer cancel()
	changed, unwatch := e.WatchAll()
	defer unwatch()
	for {
		if t, err := e.db.Read(ctx).ThreadByUUID(threadID); err != nil || t.Trouble != untold {
			return
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}

// RemoteRun implements host.RemoteTask.
func (w *worker) RemoteRun() (host.RemoteRun, error) {
	if w.thread.Remote == "" {
		return host.RemoteRun{}, errors.New("a remote agent runs only as a task: make it an async subagent")
	}
	parent, err := w.read().Thread(w.thread.ParentID)
	return host.RemoteRun{ID: w.run.UUID, TaskID: w.thread.UUID, ParentID: parent.UUID, Continued: Cause(w.run.Cause) == CauseContinue}, err
}

// RemoteTrouble implements host.RemoteTask.
func (w *worker) RemoteTrouble(text string) error {
	if t, err := w.read().Thread(w.thread.ID); err != nil || t.Trouble == text {
		return err
	}
	return w.write(func(c *change) error { return c.setTrouble(w.thread.UUID, text) })
}

// RemoteOvertaken implements host.RemoteTask.
func (w *worker) RemoteOvertaken() error {
	return w.write(func(c *change) error { return c.SetDecision(w.thread.ID, string(Undecided)) })
}

// RemoteCancelled implements host.RemoteTask.
func (w *worker) RemoteCancelled() error {
	return w.write(func(c *change) error {
		// A run that is being stopped makes way for a correction, which must live.
		run, err := c.Run(w.run.ID)
		if err == nil && run.Stop == "" {
			_, err = c.cancel(w.thread.ID, byOther)
		}
		return err
	})
}
