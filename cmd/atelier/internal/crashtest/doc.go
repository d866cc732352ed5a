// Package crashtest kills the real binary at random moments of a seeded workload,
// and holds what happened against docs/guarantees.md. On PostgreSQL there are three
// processes, which are also frozen past their lease.
//
// The model and the tools are an HTTP server of the test's own, which writes each
// call in a ledger. Simulated people write there what they asked, and what was
// acknowledged. The checks read only that ledger and the APIs, and share no code
// with the engine. Only the fleet knows of processes and of the database.
//
// TestEveryCommit stands apart: it opens the engine itself, on each state that a crash could leave of one short errand.
package crashtest
