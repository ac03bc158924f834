package schemacheck

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/big"
)

// withExactMultiples returns the schema to check data against. The validator
// divides binary fractions, in which 19.99 is no multiple of 0.01. So each
// multipleOf is made to pass those numbers of data that divide exactly as written.
func withExactMultiples(schema, data json.RawMessage) json.RawMessage {
	numbers := numbersIn(data)
	return Rewrite(schema, func(o *Object) {
		divisor, ok := new(big.Rat).SetString(string(o.Get("multipleOf")))
		if !ok || divisor.Sign() == 0 {
			return
		}
		var multiples []json.RawMessage
		for text, n := range numbers {
			if new(big.Rat).Quo(n, divisor).IsInt() {
				multiples = append(multiples, json.RawMessage(text))
			}
		}
		if multiples == nil {
			return
		}
		var all []json.RawMessage
		_ = json.Unmarshal(o.Get("allOf"), &all) // it is a list, or absent
		all = append(all, fmt.Appendf(nil, `{"if":{"enum":%s},"else":{"multipleOf":%s}}`, enclose('[', multiples, ']'), o.Get("multipleOf")))
		o.Set("allOf", enclose('[', all, ']'))
		o.Set("multipleOf", nil)
	})
}

func numbersIn(data json.RawMessage) map[json.Number]*big.Rat {
	numbers := map[json.Number]*big.Rat{}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	for token, err := decoder.Token(); err == nil; token, err = decoder.Token() {
		text, _ := token.(json.Number)
		if n, ok := new(big.Rat).SetString(text.String()); ok {
			numbers[text] = n
		}
	}
	return numbers
}
