package crashtest

import (
	"math/rand/v2"
	"slices"
)

// role is the agent that has a job.
type role string

const (
	lead   role = "lead"
	worker role = "worker"
	helper role = "helper"
)

// job is a message to an agent, from a person or another agent. The model follows its steps, one for each reply.
type job struct {
	name string
	role role
	// background says that it runs on a task's thread.
	background bool
	steps      []step
}

// step is the calls of one reply. Without any, the reply ends the turn, and a wake-up takes the next step.
type step struct {
	actions []action
	fails   bool
}

type action struct {
	tool string
	// seed plans the job that it hands on, unless steps are given.
	seed  uint64
	steps []step
}

const (
	look     = "look"
	charge   = "charge"
	refund   = "refund"
	broken   = "broken"
	approval = "request_approval"
	delegate = "task"
	start    = "start_async_task"
	update   = "update_async_task"
	cancel   = "cancel_async_task"
	// missing is no tool, and misused is look with arguments that miss its schema.
	missing = "missing"
	misused = "misused"
)

// repertoire repeats a tool to make it likelier.
func repertoire(r role) []string {
	tools := []string{look, look, look, charge, charge, charge, charge, refund, refund, approval, broken, missing, misused}
	switch r {
	case lead:
		return append(tools, delegate, delegate, delegate, start, start, start, start, start, update, update, cancel)
	case worker:
		return append(tools, delegate, delegate)
	default:
		return tools
	}
}

func plan(r role, seed uint64) (steps []step) {
	dice, tools := rand.New(rand.NewPCG(seed, 1)), repertoire(r)
	length := 1 + dice.IntN(2)
	if r == lead {
		length = 2 + dice.IntN(3)
	}
	for i := range length {
		var s step
		switch roll := dice.IntN(20); {
		case roll == 0, roll == 1 && r != lead:
			s.fails = true
		case roll < 5 && r == lead && i > 0:
		default:
			for range 1 + dice.IntN(3) {
				s.actions = append(s.actions, action{tool: tools[dice.IntN(len(tools))], seed: dice.Uint64()})
			}
		}
		steps = append(steps, s)
	}
	return steps
}

func (j *job) fails() bool { return slices.ContainsFunc(j.steps, func(s step) bool { return s.fails }) }

// addJob enters a job. The caller holds the ledger's lock.
func (p *pages) addJob(r role, background bool, steps []step) *job {
	j := &job{name: p.nameNext("j", len(p.jobs)), role: r, background: background, steps: steps}
	p.jobs[j.name] = j
	return j
}

func (j *job) text() string { return "job " + j.name }
