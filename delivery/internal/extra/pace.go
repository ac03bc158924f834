package extra

import (
	"bytes"
	"encoding/json"
	"slices"
)

// An endpoint's Pace may change with every request, while the rest of its record
// seldom does and may be hundreds of kilobytes. These functions read and write
// the Pace alone.

// Head returns the encoding of e up to where its Pace begins. Data is what e was
// decoded from.
func Head(data []byte, e Endpoint) []byte {
	if e.Pace != (Pace{}) {
		e.Pace = Pace{}
		data = Encode(data, e)
	}
	head, _ := bytes.CutSuffix(data, []byte("}"))
	if len(head) == len(data) || len(bytes.TrimSpace(head)) == len("{") {
		return nil // not as Encode writes it
	}
	return head
}

// JoinPace completes a head.
func JoinPace(head []byte, pace Pace) []byte {
	if pace == (Pace{}) {
		return slices.Concat(head, []byte("}"))
	}
	return slices.Concat(head, []byte(","), mustMarshal(pace)[1:])
}

// CutPace reverses JoinPace. It reports false if data is more than that head and
// a Pace.
func CutPace(data, head []byte) (pace Pace, ok bool) {
	rest, ok := bytes.CutPrefix(data, head)
	if !ok || head == nil || len(rest) == 0 {
		return pace, false
	}
	if rest[0] != ',' {
		return pace, string(rest) == "}"
	}
	decoder := json.NewDecoder(bytes.NewReader(slices.Concat([]byte("{"), rest[1:])))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&pace)
	return pace, err == nil
}
