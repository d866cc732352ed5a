package models

// AllSubgraphEnds returns the newest checkpoint of each of a thread's subgraphs, oldest first.
func (r Reader) AllSubgraphEnds(threadID int64) ([]Checkpoint, error) {
	ends := r.db.Model(&Checkpoint{}).Select("max(number)").Where("thread_id = ? AND caller <> ''", threadID).Group("namespace")
	return all[Checkpoint](r.db.Where("thread_id = ? AND number IN (?)", threadID, ends).Order("number"))
}

// OwnRequests returns the requests that lists show for a thread itself, oldest first.
func (r Reader) OwnRequests(threadID int64) ([]Request, error) {
	return all[Request](r.db.Where("thread_id = ? AND member_of = ''", threadID).Order("id"))
}
