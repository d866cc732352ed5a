package web

import (
	"net/url"
	"strconv"
)

// Paging is a numbered page of a list.
type Paging struct {
	// Number counts from 1.
	Number, Size, Total int
}

// NewPaging returns the page with a number, or the nearest one that there is.
func NewPaging(number, size, total int) Paging {
	p := Paging{Size: size, Total: total}
	p.Number = max(1, min(number, p.last()))
	return p
}

// Offset is how many items come before the page.
func (p Paging) Offset() int { return (p.Number - 1) * p.Size }

// More reports whether another page follows.
func (p Paging) More() bool { return p.Number < p.last() }

func (p Paging) last() int { return (p.Total + p.Size - 1) / p.Size }

func parsePage(query url.Values) int {
	number, _ := strconv.Atoi(query.Get("page")) // what is no number means the first
	return number
}

// pageParameter leaves the first page out of an address.
func pageParameter(number int) []string {
	if number <= 1 {
		return nil
	}
	return []string{strconv.Itoa(number)}
}

// grouped writes a number with commas.
func grouped(n int) string { return english.Sprintf("%d", n) }

// Total adds up counts.
func Total[Name comparable](counts map[Name]int) (total int) {
	for _, n := range counts {
		total += n
	}
	return total
}
