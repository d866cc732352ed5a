package host

import "atelier/engine/files"

// FileKeeper keeps the files that are not on disk. It is safe for concurrent use.
type FileKeeper interface {
	// Stores returns the files for reading, by one goroutine. It queries nothing
	// until they are read. Owner is the agent whose memories they are.
	Stores(owner string) Stores
	// TaskFiles does the same for the files in a task's state.
	TaskFiles(taskID string) files.Store
	// ChangeFiles commits what change does together with its result, or nothing
	// if it fails. For a call and name that it has seen, it returns that result
	// and runs nothing.
	ChangeFiles(change FileChange) (string, error)
	// FileReceipt returns the result of such a change, if it was made.
	FileReceipt(callID, name string) (result string, found bool, _ error)
}

// Stores are a thread's own files, and those that last across threads.
type Stores struct{ Thread, Memories files.Store }

// FileChange is a change that a call makes once.
type FileChange struct {
	// Name tells the change from the call's others.
	CallID, Name string
	Owner        string
	// Acting marks a change that the model asked for, which a stop forbids.
	Acting bool
	// Make holds up every other commit while it runs.
	Make func(Stores) (result string, _ error)
}

// FileView is a thread's files, for a person to read.
type FileView struct {
	Tree files.Backend
	// Hides reports a file in a workspace that the agent may not read, such as one with keys.
	Hides func(path string) bool
}
