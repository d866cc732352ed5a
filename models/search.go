package models

import (
	"encoding/json"
	"regexp"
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
		fits, pattern, encoded := r.matching(word)
		body := r.json("body")
		// Only a payload that has the word as it stands in JSON is parsed.
		query = query.Where("title"+fits+" OR agent"+fits+` OR uuid = ? OR EXISTS (SELECT 1 FROM payloads WHERE thread_id = threads.id
			AND CASE WHEN body`+fits+" THEN "+body+" ->> 'type' IN ('human', 'ai') AND "+body+" ->> 'content'"+fits+" ELSE FALSE END)",
			pattern, pattern, word, encoded, pattern)
	}
	return all[Thread](limited(query.Order("id DESC"), limit))
}

var likeEscapes = strings.NewReplacer(`!`, `!!`, `%`, `!%`, `_`, `!_`)

// matching returns the end of a condition on a text, with a place for a pattern, and the patterns of a word as it is and
// inside a JSON string. SQLite's LIKE folds only ASCII, and for such a word is much faster than GLOB.
func (r Reader) matching(word string) (fits, plain, encoded string) {
	if r.postgres || strings.ContainsFunc(word, func(letter rune) bool { return letter > unicode.MaxASCII }) {
		return r.dialect(" GLOB ?", " ~ ?"), r.containing(word), r.containing(inJSON(word))
	}
	return " LIKE ? ESCAPE '!'", "%" + likeEscapes.Replace(word) + "%", "%" + likeEscapes.Replace(inJSON(word)) + "%"
}

// inJSON is a text as it stands inside a JSON string.
func inJSON(text string) string {
	encoded, _ := json.Marshal(text) // a string cannot fail
	return string(encoded[1 : len(encoded)-1])
}

// containing is the pattern of the texts that hold a word, in any case: for GLOB, or on
// PostgreSQL a regular expression.
func (r Reader) containing(word string) string {
	var pattern strings.Builder
	for _, letter := range word {
		cases := []rune{letter}
		for other := unicode.SimpleFold(letter); other != letter; other = unicode.SimpleFold(other) {
			cases = append(cases, other)
		}
		switch {
		case len(cases) > 1:
			pattern.WriteString("[" + string(cases) + "]")
		case r.postgres:
			pattern.WriteString(regexp.QuoteMeta(string(letter)))
		case strings.ContainsRune("*?[", letter):
			pattern.WriteString("[" + string(letter) + "]")
		default:
			pattern.WriteRune(letter)
		}
	}
	return r.dialect("*"+pattern.String()+"*", pattern.String())
}

// CountUnseen counts the threads that are Unseen.
func (r Reader) CountUnseen() (count int, _ error) {
	err := scan(r.db.Raw("SELECT count(*) FROM threads WHERE unseen").Row(), &count)
	return count, err
}
