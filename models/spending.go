package models

// Budget is shared by every run that one person's message sets off.
type Budget struct {
	ID       int64
	ThreadID int64
	// Agent is whose allowance the Max fields are. For tokens and cost, 0 is no bound.
	Agent          string
	MaxModelCalls  int
	MaxTokens      int64
	MaxNanodollars int64
	// Grants counts how often the allowance was given. The next three count from the last time.
	Grants      int
	ModelCalls  int
	Tokens      int64
	Nanodollars int64
	// Unpriced says that a reply's cost was unknown, and UnpricedAllowed that a person accepts that.
	Unpriced        bool
	UnpricedAllowed bool
	// Declined says that a person refused to go on.
	Declined bool
}

// Usage adds up the model calls of a thread, or of one call and its subgraphs.
type Usage struct {
	ThreadID int64
	// CallID is empty for the whole thread.
	CallID     string
	ModelCalls int
	// Unpriced counts the calls whose cost is missing from Nanodollars.
	Unpriced    int
	Input       int
	Output      int
	CacheRead   int
	CacheWrite  int
	Reasoning   int
	Nanodollars int64
}

var budgetTable = tableOf[Budget]()

// Budget returns a budget by its key.
func (r Reader) Budget(id int64) (Budget, error) { return one[Budget](r.db.Where("id = ?", id)) }

// CreateBudget inserts b and sets its ID.
func (tx *Tx) CreateBudget(b *Budget) (err error) {
	b.ID, err = budgetTable().insert(tx, b)
	return err
}

// TakeModelCall counts a call against a budget, and reports whether it had room.
func (tx *Tx) TakeModelCall(budgetID int64, priced bool) (bool, error) {
	result, err := tx.exec(`UPDATE budgets SET model_calls = model_calls + 1
		WHERE id = ? AND NOT declined AND model_calls < max_model_calls AND (max_tokens = 0 OR tokens < max_tokens)
		AND (max_nanodollars = 0 OR (nanodollars < max_nanodollars AND (unpriced_allowed OR (? AND NOT unpriced))))`, budgetID, priced)
	if err != nil {
		return false, err
	}
	changed, err := result.RowsAffected()
	return changed == 1, err
}

// Charge adds a reply's tokens and cost to a budget.
func (tx *Tx) Charge(budgetID, tokens, nanodollars int64, unpriced bool) error {
	return tx.do("UPDATE budgets SET tokens = tokens + ?, nanodollars = nanodollars + ?, unpriced = (unpriced OR ?) WHERE id = ?",
		tokens, nanodollars, unpriced, budgetID)
}

// Grant gives a budget its whole allowance again.
func (tx *Tx) Grant(budgetID int64) error {
	return tx.db.Exec("UPDATE budgets SET grants = grants + 1, model_calls = 0, tokens = 0, nanodollars = 0 WHERE id = ?", budgetID).Error
}

// AllowUnpriced lets a budget pay for calls of unknown cost, and leaves what it has spent.
func (tx *Tx) AllowUnpriced(budgetID int64) error {
	return tx.db.Exec("UPDATE budgets SET grants = grants + 1, unpriced_allowed = TRUE WHERE id = ?", budgetID).Error
}

// Decline closes a budget for good.
func (tx *Tx) Decline(budgetID int64) error {
	return tx.db.Exec("UPDATE budgets SET declined = TRUE WHERE id = ?", budgetID).Error
}

// RebudgetWakeUp moves a thread's wake-up that has not started to another budget.
func (tx *Tx) RebudgetWakeUp(threadID, budgetID int64) error {
	return tx.db.Exec("UPDATE runs SET budget_id = ? WHERE thread_id = ? AND status = 'pending' AND cause = 'wake' AND attempts = 0",
		budgetID, threadID).Error
}

// BudgetRequests returns the requests with a status that were raised under a budget, oldest first.
func (r Reader) BudgetRequests(budgetID int64, status string) ([]Request, error) {
	// The concatenation keeps the planner to the index by budget.
	return all[Request](r.db.Where("budget_id = ? AND status || '' = ?", budgetID, status).Order("id"))
}

// AddUsage adds u to the row of its thread and call.
func (tx *Tx) AddUsage(u Usage) error {
	return tx.do(`INSERT INTO usages
		(thread_id, call_id, model_calls, unpriced, input, output, cache_read, cache_write, reasoning, nanodollars)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (thread_id, call_id) DO UPDATE SET
		model_calls = usages.model_calls + excluded.model_calls, unpriced = usages.unpriced + excluded.unpriced,
		input = usages.input + excluded.input, output = usages.output + excluded.output,
		cache_read = usages.cache_read + excluded.cache_read, cache_write = usages.cache_write + excluded.cache_write,
		reasoning = usages.reasoning + excluded.reasoning, nanodollars = usages.nanodollars + excluded.nanodollars`,
		u.ThreadID, u.CallID, u.ModelCalls, u.Unpriced, u.Input, u.Output, u.CacheRead, u.CacheWrite, u.Reasoning, u.Nanodollars)
}

// CallUsage returns the usage of a call, which is zero if it made no model call.
func (r Reader) CallUsage(threadID int64, callID string) (usage Usage, _ error) {
	err := r.db.Where("thread_id = ? AND call_id = ?", threadID, callID).Limit(1).Find(&usage).Error
	return usage, err
}

// BranchUsage is the usage of one thread in a tree.
type BranchUsage struct {
	Usage `gorm:"embedded"`
	// Branch is the public id of the top thread's task that it is, or is below. It is empty for the top thread.
	Branch string
}

// TreeUsage returns the usage of a thread and of each task below it.
func (r Reader) TreeUsage(threadID int64) ([]BranchUsage, error) {
	return all[BranchUsage](r.db.Raw(`WITH RECURSIVE tree (id, branch) AS (
			SELECT id, substr(uuid, 1, 0) FROM threads WHERE id = ?
			UNION ALL
			SELECT t.id, CASE WHEN tree.branch = '' THEN t.uuid ELSE tree.branch END FROM threads t JOIN tree ON t.parent_id = tree.id)
		SELECT u.*, tree.branch FROM tree CROSS JOIN usages u WHERE u.thread_id = tree.id AND u.call_id = ''`, threadID))
}
