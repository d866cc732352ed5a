package models

import "slices"

// Payload is a JSON value, such as a message. Lists of writes point to it.
type Payload struct {
	ID       int64
	ThreadID int64
	Body     []byte
}

var payloadTable = tableOf[Payload]()

// maxKeys bounds the keys in one query, well under every database's limit.
const maxKeys = 1000

// Payloads returns the payloads with the given keys, in no order.
func (r Reader) Payloads(ids []int64) (found []Payload, _ error) {
	if len(ids) == 1 { // as for most input
		return payloadTable().all(r, "id = ?", ids[0])
	}
	for chunk := range slices.Chunk(ids, maxKeys) {
		var p Payload
		err := r.each(func(into func(...any) error) error {
			err := into(&p.ID, &p.ThreadID, &p.Body)
			found = append(found, p)
			return err
		}, "SELECT id, thread_id, body FROM payloads WHERE id IN ?", chunk)
		if err != nil {
			return nil, err
		}
	}
	return found, nil
}

// AddPayload stores a JSON value and returns its key.
func (tx *Tx) AddPayload(threadID int64, body []byte) (int64, error) {
	return tx.insertKeyed("INSERT INTO payloads (thread_id, body) VALUES (?, ?)", threadID, string(body))
}

// AddPrompt stores a model call's prompt and tool specs, unless their hash is known.
func (tx *Tx) AddPrompt(hash string, body []byte) error {
	return tx.db.Exec("INSERT INTO prompts (hash, body) VALUES (?, ?) ON CONFLICT DO NOTHING", hash, string(body)).Error
}

// HasPrompt reports whether a prompt is stored.
func (r Reader) HasPrompt(hash string) (bool, error) {
	return r.has("SELECT 1 FROM prompts WHERE hash = ?", hash)
}

// Prompt returns the body of a stored prompt.
func (r Reader) Prompt(hash string) (body []byte, _ error) {
	err := scan(r.db.Raw("SELECT body FROM prompts WHERE hash = ?", hash).Row(), &body)
	return body, err
}
