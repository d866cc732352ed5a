package models

import (
	"strings"
	"unicode"
)

// ThreadFilter narrows the threads that are not tasks. Each field that is set does.
type ThreadFilter struct {
	Agent, Status string
	Unseen        bool
	// Words must each be in the title, the agent's name, the id, or a message of the person's or an agent's.
	Words []string
	// Before is a key to stay below.
	Before int64
}

// RootThreads returns the threads that are not tasks, newest first.
func (r Reader) RootThreads(filter ThreadFilter, limit int) ([]Thread, error) {
	query := r.db.Where("parent_id = 0 AND NOT temporary").Where(&Thread{Agent: filter.Agent, Status: filter.Status, Unseen: filter.Unseen})
	if filter.Before != 0 {
		query = query.Where("id < ?", filter.Before)
	}
	for _, word := range filter.Words {
		pattern := containing(word)
		query = query.Where(`title GLOB ? OR agent GLOB ? OR uuid = ? OR EXISTS (SELECT 1 FROM payloads
			WHERE thread_id = threads.id AND body ->> 'type' IN ('human', 'ai') AND body ->> 'content' GLOB ?)`, pattern, pattern, word, pattern)
	}
	return all[Thread](limited(query.Order("id DESC"), limit))
}

// containing is the GLOB pattern of the texts that hold a word, in any case. LIKE would fold only ASCII.
func containing(word string) string {
	var pattern strings.Builder
	for _, r := range word {
		cases := []rune{r}
		for other := unicode.SimpleFold(r); other != r; other = unicode.SimpleFold(other) {
			cases = append(cases, other)
		}
		if len(cases) > 1 || strings.ContainsRune("*?[", r) {
			pattern.WriteString("[" + string(cases) + "]")
		} else {
			pattern.WriteRune(r)
		}
	}
	return "*" + pattern.String() + "*"
}

// CountUnseen counts the threads that are Unseen.
func (r Reader) CountUnseen() (count int, _ error) {
	err := scan(r.db.Raw("SELECT count(*) FROM threads WHERE unseen").Row(), &count)
	return count, err
}
