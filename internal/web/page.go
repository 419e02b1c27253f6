package web

import (
	"embed"
	"encoding/json"
	"net/http"
)

//go:embed page
var page embed.FS

func pageFile(name, contentType string) handler {
	return func(w http.ResponseWriter, _ *http.Request, _ bool) {
		body, err := page.ReadFile("page/" + name)
		if err != nil {
			fail(w, http.StatusInternalServerError, "%v", err)
			return
		}
		w.Header().Set("Content-Type", contentType)
		_, _ = w.Write(body)
	}
}

// writeJSON sends the page its data. Every 64-bit number in it must be a
// string, since JavaScript rounds those above 2^53.
func writeJSON[T any](w http.ResponseWriter, value T) {
	body, err := json.Marshal(value)
	if err != nil {
		fail(w, http.StatusInternalServerError, "%v", err)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(body)
}
