package engine

import (
	"context"
	"errors"
	"time"

	"atelier/models"
)

// retryWrite is the wait before a run's write that failed is tried again.
const retryWrite = time.Second

// StorageFault returns what is wrong with the database or its disk, written for
// a person, if that is the cause of an engine's error. Otherwise it returns nil.
func StorageFault(err error) error { return models.Fault(err) }

// Ping reports whether the database answers.
func (e *Engine) Ping(ctx context.Context) error { return e.db.Read(ctx).Ping() }

// noteStorage keeps the alert about the database in step with a write's outcome.
// A small write may fit while a run still waits for room, and damage does not pass.
func (e *Engine) noteStorage(err error) {
	old := e.storage.Load()
	if fault := models.Fault(err); fault != nil {
		if old == nil && e.storage.CompareAndSwap(nil, &fault) {
			e.log.Error("the database has a fault", "error", fault)
			e.signals.notifyAll()
		}
	} else if err == nil && old != nil && !damaged(*old) && e.insisting.Load() == 0 && e.storage.CompareAndSwap(old, nil) {
		e.log.Info("the database can be written again")
		e.signals.notifyAll()
	}
}

func (e *Engine) storageAlerts() []Alert {
	switch fault := e.storage.Load(); {
	case fault == nil:
		return nil
	case !damaged(*fault):
		return []Alert{{Title: "Work cannot be saved", Detail: (*fault).Error()}}
	default:
		return []Alert{{Title: "Work cannot be read", Detail: (*fault).Error()}}
	}
}

// insist repeats a write for as long as its error is one that may pass, and the engine is open.
func (e *Engine) insist(write func() error, mayPass func(error) bool) error {
	err := write()
	if err == nil || !mayPass(err) {
		return err
	}
	e.insisting.Add(1)
	defer func() {
		e.insisting.Add(-1)
		e.noteStorage(err)
	}()
	for err != nil && mayPass(err) {
		select {
		case <-time.After(retryWrite):
		case <-e.ctx.Done():
			return err
		}
		err = write()
	}
	return err
}

func unwritable(err error) bool { return errors.Is(err, models.ErrUnwritable) }
func damaged(err error) bool    { return errors.Is(err, models.ErrDamaged) }
