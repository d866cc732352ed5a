package pages

import (
	"context"

	"atelier/engine"
	"atelier/web"
)

func (s *studio) start(ctx context.Context, f form) (outcome, error) {
	input, err := s.input(f.subject, f)
	if err != nil {
		return outcome{}, err
	}
	if input.Context, err = parseContext(f.text("context")); err != nil {
		return outcome{}, fieldError{web.ContextErrorID, err}
	}
	input.Agent = f.subject
	run, err := s.engine.Start(ctx, input)
	return outcome{threadID: run.ThreadID, next: web.ThreadPath(run.ThreadID)}, err
}

func (s *studio) send(ctx context.Context, f form) (outcome, error) {
	thread, err := s.engine.Thread(ctx, f.subject)
	if err != nil {
		return outcome{}, err
	}
	input, err := s.input(thread.Agent, f)
	if err == nil {
		_, err = s.engine.Send(ctx, f.subject, input)
	}
	return outcome{threadID: f.subject}, err
}

// input reads a message, or the form of an agent that takes none.
func (s *studio) input(agentName string, f form) (engine.Input, error) {
	input := engine.Input{Text: f.text("message"), Attachments: f.attachments, Strategy: engine.Strategy(f.text("strategy"))}
	if f.text("kind") != "input" {
		return input, nil
	}
	a, err := s.engine.Agent(agentName)
	if err != nil {
		return input, err
	}
	object, err := f.read(web.InputForm(a))
	if err != nil {
		return input, err
	}
	if input.Update, err = a.Graph().DecodeInput(object); err != nil {
		return input, unprocessable("The input does not fit: " + err.Error() + ".")
	}
	if len(input.Update) == 0 {
		return input, unprocessable("The input is empty. Fill in at least one field.")
	}
	return input, nil
}

func (s *studio) stop(ctx context.Context, f form) (outcome, error) {
	return outcome{threadID: f.subject}, s.engine.Stop(ctx, f.subject)
}

func (s *studio) carryOn(ctx context.Context, f form) (outcome, error) {
	_, err := s.engine.Continue(ctx, f.subject)
	return outcome{threadID: f.subject}, err
}
