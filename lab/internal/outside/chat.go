package outside

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
)

const chatKey = "lab-chat-key"

// chat imitates OpenAI's streaming chat completions. It repeats the request's last message, one word in each event.
func chat(w http.ResponseWriter, r *http.Request) {
	var request struct {
		Model    string
		Stream   bool
		Messages []struct{ Content string }
	}
	if r.Header.Get("Authorization") != "Bearer "+chatKey {
		http.Error(w, `{"error": {"message": "Incorrect API key provided.", "code": "invalid_api_key"}}`, http.StatusUnauthorized)
		return
	}
	err := json.NewDecoder(r.Body).Decode(&request)
	if err != nil || r.URL.Path != "/v1/chat/completions" || !request.Stream || len(request.Messages) == 0 {
		http.Error(w, `{"error": {"message": "Post messages to /v1/chat/completions, with stream set."}}`, http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	for word := range strings.FieldsSeq(request.Messages[len(request.Messages)-1].Content) {
		event, _ := json.Marshal(map[string]any{ // Strings and numbers always encode.
			"id": "chatcmpl-lab", "object": "chat.completion.chunk", "created": 0, "model": request.Model,
			"choices": []any{map[string]any{"index": 0, "delta": map[string]string{"content": word}}},
		})
		fmt.Fprintf(w, "data: %s\n\n", event)
		_ = http.NewResponseController(w).Flush() // It fails only if the caller has left.
	}
	fmt.Fprint(w, "data: [DONE]\n\n")
}
