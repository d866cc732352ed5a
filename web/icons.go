package web

// glyph is the outline of a line icon, as path data on a grid of 16 by 16.
type glyph string

const (
	iconAgent    glyph = "M8 1.8l1.6 4.6L14.2 8 9.6 9.6 8 14.2 6.4 9.6 1.8 8l4.6-1.6z"
	iconAlert    glyph = "M8 2.2l6.3 11H1.7zM8 6.5v3M8 11.3v.1"
	iconBack     glyph = "M13 8H3M7 4L3 8l4 4"
	iconBell     glyph = "M4 7a4 4 0 018 0c0 3 1.3 4.3 1.3 4.3H2.7S4 10 4 7zM6.7 13.6h2.6"
	iconBranch   glyph = "M4.5 2v8.5M4.5 14a1.7 1.7 0 100-3.5 1.7 1.7 0 000 3.5zM11.5 6.5a1.7 1.7 0 100-3.5 1.7 1.7 0 000 3.5zM11.5 6.5c0 3.5-2.5 5.3-5.2 5.7"
	iconChevron  glyph = "M6 4l4 4-4 4"
	iconGate     glyph = "M8 1.8l5 1.8v4c0 3.2-2.2 5.4-5 6.6-2.8-1.2-5-3.4-5-6.6v-4zM6 7.9l1.5 1.5 2.6-2.8"
	iconInbox    glyph = "M2 9l1.8-5.5h8.4L14 9v3.8H2zM2 9h3.4l1 1.7h3.2l1-1.7H14"
	iconMenu     glyph = "M2.5 4h11M2.5 8h11M2.5 12h11"
	iconNarrow   glyph = "M13.5 2.5L9.5 6.5M9.5 3v3.5H13M2.5 13.5l4-4M6.5 13V9.5H3"
	iconWiden    glyph = "M9.5 6.5l4-4M10 2.5h3.5V6M6.5 9.5l-4 4M6 13.5H2.5V10"
	iconCopy     glyph = "M5.5 5.5h8v8h-8zM10.5 5.5v-3h-8v8h3"
	iconMore     glyph = "M3.5 8h.01M8 8h.01M12.5 8h.01"
	iconSearch   glyph = "M7 11.5a4.5 4.5 0 100-9 4.5 4.5 0 000 9zM10.3 10.3l3.2 3.2"
	iconAttach   glyph = "M13 7.6l-5 5a3.1 3.1 0 01-4.4-4.4l5.2-5.2a2.1 2.1 0 013 3l-5.1 5.1a1 1 0 01-1.5-1.5L9.8 5"
	iconRemove   glyph = "M4.5 4.5l7 7M11.5 4.5l-7 7"
	iconPlay     glyph = "M5 3.2l7.5 4.8L5 12.8z"
	iconPlus     glyph = "M8 3.5v9M3.5 8h9"
	iconSend     glyph = "M8 13V3M4 7l4-4 4 4"
	iconStop     glyph = "M4 4h8v8H4z"
	iconSubagent glyph = "M6 2h4v3.5H6zM2 10.5h4V14H2zM10 10.5h4V14h-4zM8 5.5V8M4 10.5V8h8v2.5"
	iconTask     glyph = "M8 14A6 6 0 108 2a6 6 0 000 12zM8 4.8V8l2.2 1.4"
	iconThreads  glyph = "M2.5 3h11v8H7.5l-3 2.5V11h-2z"
	iconTool     glyph = "M13.7 4.8a3.5 3.5 0 01-4.7 4L4.6 13.3a1.35 1.35 0 01-1.9-1.9L7.2 7a3.5 3.5 0 014-4.7L9.3 4.3l.4 2 2 .4z"
	iconTools    glyph = "M2.5 2.5h4.3v4.3H2.5zM9.2 2.5h4.3v4.3H9.2zM2.5 9.2h4.3v4.3H2.5zM9.2 9.2h4.3v4.3H9.2z"
)
