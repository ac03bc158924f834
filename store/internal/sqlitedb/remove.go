package sqlitedb

// eventSizeColumns are the rows and the bytes that go with the event e. SQLite
// knows the length of a blob without reading it.
const eventSizeColumns = `
	1 + (SELECT count(*) FROM outhook_labels WHERE event_seq = e.seq)
		+ (SELECT count(*) + coalesce(sum((SELECT count(*) FROM outhook_attempts WHERE delivery = d.seq)), 0) FROM outhook_deliveries d WHERE d.event_seq = e.seq),
	coalesce(length(e.payload), 0) + coalesce(length(e.extra), 0)
		+ (SELECT coalesce(sum(length(a.response)), 0) FROM outhook_deliveries d CROSS JOIN outhook_attempts a ON a.delivery = d.seq WHERE d.event_seq = e.seq)`

// deleteEvents leaves their labels and positions to a trigger.
func (s *session) deleteEvents(seqs []int64) error {
	return s.deleteListed(seqs,
		`outhook_attempts WHERE delivery IN (SELECT seq FROM outhook_deliveries WHERE event_seq IN (SELECT value FROM json_each(?)))`,
		`outhook_deliveries WHERE event_seq IN (SELECT value FROM json_each(?))`,
		`outhook_events WHERE seq IN (SELECT value FROM json_each(?))`)
}

func (s *session) deleteEndpoints(where string, args ...any) error {
	var refs []int64
	err := s.each(`SELECT ref, tenant FROM outhook_endpoints p WHERE `+where, args, func(row scanner) error {
		var ref int64
		var tenant string
		err := row.Scan(&ref, &tenant)
		refs = append(refs, ref)
		s.cache.drop(tenant)
		return err
	})
	if err != nil {
		return err
	}
	return s.deleteListed(refs,
		`outhook_turns WHERE endpoint IN (SELECT value FROM json_each(?))`,
		`outhook_endpoints WHERE ref IN (SELECT value FROM json_each(?))`)
}

func (s *session) deleteListed(ids []int64, from ...string) error {
	if len(ids) == 0 {
		return nil
	}
	listed := list(ids)
	for _, rows := range from {
		if err := s.exec(`DELETE FROM `+rows, listed); err != nil {
			return err
		}
	}
	return nil
}
