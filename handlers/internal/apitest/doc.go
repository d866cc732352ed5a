// Package apitest holds the tests of the two JSON APIs, which use a real server over HTTP.
package apitest
