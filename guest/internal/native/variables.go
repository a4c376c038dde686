package native

import (
	"errors"
	"net/http"

	"github.com/paddock-sandbox/paddock/guest/internal/reply"
	"github.com/paddock-sandbox/paddock/guest/internal/variables"
)

func (h Handler) addVariables(w http.ResponseWriter, r *http.Request) {
	added, err := variables.Parse(r.Body)
	if err == nil {
		err = h.Variables.Add(added)
	}
	switch {
	case err == nil:
		reply.JSON(w, http.StatusOK, struct{}{})
	case errors.Is(err, variables.ErrInvalid):
		reply.Refuse(w, http.StatusBadRequest, "%v", err)
	case errors.Is(err, variables.ErrNoState):
		reply.Refuse(w, http.StatusConflict, "%v", err)
	default:
		reply.Refuse(w, http.StatusInternalServerError, "%v", err)
	}
}
