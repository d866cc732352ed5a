package engine

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"

	"atelier/engine/agent"
	"atelier/engine/files"
	"atelier/engine/graph"
	"atelier/models"
)

// stateStore is the files in a thread's state, loaded when first used. It
// collects its changes as writes.
type stateStore struct {
	load   func() (map[string]files.File, error)
	writes graph.Update
}

func newStateStore(state func() (graph.State, error)) *stateStore {
	return &stateStore{load: sync.OnceValues(func() (map[string]files.File, error) {
		s, err := state()
		if err != nil {
			return nil, err
		}
		return agent.Files.Get(s)
	})}
}

func (s *stateStore) Get(path string) (files.File, bool, error) {
	all, err := s.load()
	file, found := all[path]
	return file, found, err
}

func (s *stateStore) Under(prefix string) (map[string]files.File, error) {
	all, err := s.load()
	below := maps.Clone(all)
	maps.DeleteFunc(below, func(path string, _ files.File) bool { return !strings.HasPrefix(path, prefix) })
	return below, err
}

func (s *stateStore) Put(path string, file files.File) error {
	all, err := s.load()
	if err == nil {
		all[path], s.writes = file, append(s.writes, agent.Files.Put(path, file))
	}
	return err
}

func (s *stateStore) Delete(path string) error {
	all, err := s.load()
	if err == nil {
		delete(all, path)
		s.writes = append(s.writes, agent.Files.Delete(path))
	}
	return err
}

// itemStore is an agent's memories, in the store that all threads share.
type itemStore struct {
	models.Reader
	tx    *models.Tx // nil outside a change
	owner string
}

func (s itemStore) namespace() string { return s.owner + ".filesystem" }

func fileOf(item models.Item) (file files.File, _ error) {
	if err := json.Unmarshal([]byte(item.Value), &file); err != nil {
		return file, fmt.Errorf("the stored item %s is not a file: %w", item.Key, err)
	}
	return file, nil
}

func (s itemStore) Get(path string) (files.File, bool, error) {
	item, err := s.Item(s.namespace(), path)
	if errors.Is(err, models.ErrNotFound) {
		return files.File{}, false, nil
	} else if err != nil {
		return files.File{}, false, err
	}
	file, err := fileOf(item)
	return file, err == nil, err
}

func (s itemStore) Under(prefix string) (map[string]files.File, error) {
	items, err := s.Items(s.namespace(), prefix)
	below := make(map[string]files.File, len(items))
	for _, item := range items {
		if err == nil {
			below[item.Key], err = fileOf(item)
		}
	}
	return below, err
}

func (s itemStore) Put(path string, file files.File) error {
	if s.tx == nil {
		return files.ErrReadOnly
	}
	if len(s.namespace())+len(path) > maxItemAddress {
		return errLongAddress
	}
	value, err := json.Marshal(file)
	if err != nil {
		return err
	}
	return s.tx.PutItem(s.namespace(), path, value)
}

func (s itemStore) Delete(path string) error {
	if s.tx == nil {
		return files.ErrReadOnly
	}
	return s.tx.DeleteItem(s.namespace(), path)
}
