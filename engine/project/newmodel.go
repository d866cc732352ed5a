package project

import (
	"cmp"
	"errors"

	"atelier/engine/llm"
)

// NewModel makes the model "provider:name" with its default settings, on the
// keys and addresses of the environment and of dir's .env. It is for
// engine.Config.NewModel, so the name may come from a browser and can name no file.
func NewModel(dir, name string) (llm.Model, error) {
	env, err := ReadEnv(dir)
	if err != nil {
		return nil, err
	}
	model, lack, err := (&project{dir: dir, env: env}).newModel(modelSpec{id: name}, func(string) (llm.Model, error) {
		return nil, errors.New("a scripted model must be one that an agent already has: name its rules in an agent's file")
	})
	if err := cmp.Or(err, lack); err != nil {
		return nil, err
	}
	return model, nil
}
