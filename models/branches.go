package models

// Forks returns the checkpoints that forks have added, at every depth, oldest first.
func (r Reader) Forks(threadID int64) ([]Checkpoint, error) {
	// The subquery keeps SQLite to the index of forks, where it would rather walk the whole thread.
	return all[Checkpoint](r.db.Where(`thread_id = ? AND number IN
		(SELECT number FROM checkpoints WHERE thread_id = ? AND source = 'fork')`, threadID, threadID).Order("number"))
}

// BranchEnd says where a branch ends: Tip is its newest checkpoint of the top
// graph, and Last its newest at any depth.
type BranchEnd struct{ Branch, Tip, Last int64 }

// BranchEnds returns the ends of a thread's branches, in order.
func (r Reader) BranchEnds(threadID int64) ([]BranchEnd, error) {
	return all[BranchEnd](r.db.Raw(`SELECT branch, max(CASE WHEN namespace = '' THEN number ELSE 0 END) AS tip, max(number) AS last
		FROM checkpoints WHERE thread_id = ? GROUP BY branch ORDER BY branch`, threadID))
}

// CheckpointBefore returns a branch's newest checkpoint below a number.
func (r Reader) CheckpointBefore(threadID, branch, number int64) (Checkpoint, error) {
	return one[Checkpoint](r.db.Where("thread_id = ? AND branch = ? AND number < ?", threadID, branch, number).Order("number DESC"))
}

// CheckpointAfter returns a branch's oldest checkpoint above a number.
func (r Reader) CheckpointAfter(threadID, branch, number int64) (Checkpoint, error) {
	return one[Checkpoint](r.db.Where("thread_id = ? AND branch = ? AND number > ?", threadID, branch, number).Order("number"))
}

// Ancestor is a checkpoint on the way to another.
type Ancestor struct {
	Number int64
	UUID   string
	Source string
	Effect string
}

// Ancestors returns a checkpoint and those that it descends from, newest first.
func (r Reader) Ancestors(threadID, number, limit int64) (line []Ancestor, _ error) {
	var a Ancestor
	err := r.each(func(into func(...any) error) error {
		err := into(&a.Number, &a.UUID, &a.Source, &a.Effect)
		line = append(line, a)
		return err
	}, `WITH RECURSIVE line (number, parent, uuid, source, effect, depth) AS (
			SELECT number, parent, uuid, source, effect, 1 FROM checkpoints WHERE thread_id = ? AND number = ?
			UNION ALL
			SELECT c.number, c.parent, c.uuid, c.source, c.effect, depth + 1
			FROM line JOIN checkpoints c ON c.thread_id = ? AND c.number = line.parent WHERE depth < ?)
		SELECT number, uuid, source, effect FROM line ORDER BY depth`, threadID, number, threadID, limit)
	return line, err
}

// CallsOf returns the saved calls of several checkpoints' steps.
func (r Reader) CallsOf(threadID int64, checkpoints []int64) ([]Call, error) {
	return all[Call](r.db.Where("thread_id = ? AND checkpoint IN ?", threadID, checkpoints).Order("checkpoint, position"))
}

// CheckpointsByNumber returns those of the checkpoints that exist, in no order.
func (r Reader) CheckpointsByNumber(threadID int64, numbers []int64) ([]Checkpoint, error) {
	return all[Checkpoint](r.db.Where("thread_id = ? AND number IN ?", threadID, numbers))
}

// ReplyBefore returns an agent's newest model call that gave a reply, in a step below a checkpoint.
func (r Reader) ReplyBefore(threadID, checkpoint int64, agent string) (Call, error) {
	return one[Call](r.db.Table("checkpoints c").Select("k.*").
		Joins("CROSS JOIN calls k").Where("k.thread_id = c.thread_id AND k.checkpoint = c.number").
		Where("c.thread_id = ? AND c.number < ? AND c.agent = ?", threadID, checkpoint, agent).
		Where(`k.progress LIKE '%"prompt":%' AND k.result LIKE '%"k":"messages"%'`).Order("c.number DESC"))
}
