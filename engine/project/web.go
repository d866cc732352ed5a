package project

import (
	"cmp"
	"fmt"
	"net/netip"

	"atelier/engine/tool"
	"atelier/engine/toolkit"
)

const (
	webSearch = "web_search"
	fetchURL  = "fetch_url"

	searchKeyVariable = "TAVILY_API_KEY"
	searchURLVariable = "TAVILY_BASE_URL"
)

var (
	webTools   = vocabulary{noun: "built-in tool with settings", known: []string{webSearch, fetchURL}}
	searchKeys = vocabulary{noun: "key", known: []string{"tool", "base_url", "api_key_env", "timeout"}}
	fetchKeys  = vocabulary{noun: "key", known: []string{"tool", "allow", "timeout", "max_bytes", "max_chars"}}
)

// readWebTool takes the tool's settings from v, or its defaults if v is only a name.
func (p *project) readWebTool(name string, v *value) (t tool.Tool, ok bool) {
	faults := len(v.file.faults)
	switch {
	case name == webSearch && v.checkKeys(searchKeys):
		t = p.readWebSearch(v)
	case name == fetchURL && v.checkKeys(fetchKeys):
		t = toolkit.FetchURL{
			Allow:    readRanges(v.get("allow")),
			Timeout:  readDuration(v.get("timeout")),
			MaxBytes: readCount(v.get("max_bytes")),
			MaxChars: readCount(v.get("max_chars")),
		}.Tool()
	}
	return t, len(v.file.faults) == faults
}

func (p *project) readWebSearch(v *value) tool.Tool {
	search := toolkit.WebSearch{
		KeySource: cmp.Or(readVariableName(v.get("api_key_env")), searchKeyVariable),
		BaseURL:   p.env.Get(searchURLVariable),
		Timeout:   readDuration(v.get("timeout")),
	}
	var lacks []toolLack
	if search.APIKey = p.env.Get(search.KeySource); search.APIKey == "" {
		lacks = append(lacks, toolLack{v, fmt.Errorf("%s is not set; set it to a Tavily key, in the environment or in .env", search.KeySource)})
	}
	at, source := v, "; check "+searchURLVariable
	if base := v.get("base_url"); base != nil {
		var err error
		at, source = base, ""
		if search.BaseURL, _, err = p.env.expand(base.text()); err != nil {
			search.BaseURL, lacks = "", append(lacks, toolLack{base, err})
		}
	}
	t, err := search.Tool()
	if err != nil {
		if search.BaseURL == "" {
			source = ""
		}
		at.failf("%v%s", err, source)
	}
	return withLacks(t, lacks)
}

// readRanges takes no host names, since a name can lead to any address.
func readRanges(v *value) []netip.Prefix {
	var ranges []netip.Prefix
	for _, entry := range v.list("[10.1.2.3, 192.168.0.0/24]") {
		prefix, err := netip.ParsePrefix(entry.scalar)
		if addr, addrErr := netip.ParseAddr(entry.scalar); addrErr == nil {
			prefix, err = netip.PrefixFrom(addr.Unmap(), addr.Unmap().BitLen()), nil
		}
		if err != nil {
			entry.mismatch("an IP address or range with no name or port, as in 127.0.0.1 or 192.168.0.0/24")
		}
		ranges = append(ranges, prefix)
	}
	return ranges
}
