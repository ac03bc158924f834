package queue

// Budget is an amount of what a node has to share: workers, and bytes of large
// payloads.
type Budget struct {
	Workers, Bytes int
}

// Demand is what an endpoint asks the pool for.
type Demand struct {
	Tenant string
	Speed  Speed
	// Running is how many workers the endpoint has already.
	Running int
	// Known is how many endpoints the node has lately worked on.
	Known int
	Want  Budget
	// MinBytes is the least that is of any use, if it wants bytes at all.
	MinBytes int
}

// fairWorkers is how many workers a tenant gets before it counts as a large user.
const fairWorkers = 16

// Pool shares one node's workers, so that those who hold them for long cannot take
// them from those who do not.
//
// Each request is counted under a [Speed], and each speed has a share of the pool.
// Slow requests may fill half of it. Slow and Unproven ones together may fill
// seven eighths. Quick ones may have all that is free. If so many Quick requests
// turn Slow that they pass the seven eighths, Unproven ones get half of what is left.
//
// Within a share, a tenant's first request may take the last worker. An endpoint's
// first needs a quarter of the share to be free, and any other request half of it,
// except that a small user's Quick ones may go somewhat further.
// Bytes have the same shares, and the last quarter is for tenants that hold none.
type Pool struct {
	size    Budget
	held    [speeds]Budget
	tenants map[string]*[speeds]Budget
	// fair counts the Quick workers that tenants hold beyond their first, up to
	// fairWorkers each.
	fair int
}

// NewPool returns a pool with nothing taken.
func NewPool(size Budget) *Pool {
	return &Pool{size: size, tenants: map[string]*[speeds]Budget{}}
}

// Take counts b as held by a tenant. The pool does not refuse: ask Offer first.
func (p *Pool) Take(tenant string, speed Speed, b Budget) {
	own := p.tenants[tenant]
	if own == nil {
		own = new([speeds]Budget)
		p.tenants[tenant] = own
	}
	p.fair -= fairPart(own[Quick].Workers)
	for _, held := range []*Budget{&own[speed], &p.held[speed]} {
		held.Workers += b.Workers
		held.Bytes += b.Bytes
	}
	p.fair += fairPart(own[Quick].Workers)
	if *own == ([speeds]Budget{}) {
		delete(p.tenants, tenant)
	}
}

func fairPart(workers int) int { return min(max(workers, 1), fairWorkers) - 1 }

// Release reverses Take.
func (p *Pool) Release(tenant string, speed Speed, b Budget) {
	p.Take(tenant, speed, Budget{-b.Workers, -b.Bytes})
}

// Holds reports whether a tenant has any worker.
func (p *Pool) Holds(tenant string) bool { return p.tenants[tenant] != nil }

// Open reports whether a tenant that has no worker of this speed would get one.
func (p *Pool) Open(speed Speed) bool {
	return p.held[speed].Workers < p.share(speed).Workers
}

// Offer returns as much of a demand as may be taken now, or nothing. It changes
// nothing.
func (p *Pool) Offer(d Demand) Budget {
	var own [speeds]Budget
	if held := p.tenants[d.Tenant]; held != nil {
		own = *held
	}
	share := p.share(d.Speed)
	var offer Budget
	if d.Want.Bytes > 0 {
		free := share.Bytes - p.held[d.Speed].Bytes
		if sum(own).Bytes > 0 {
			free = min(free, p.size.Bytes*3/4-sum(p.held).Bytes)
		}
		if free <= 0 {
			return Budget{}
		}
		// Going over by one payload keeps smaller ones from starving a large one.
		offer.Bytes = max(min(d.Want.Bytes, free), d.MinBytes)
	}
	for offer.Workers < d.Want.Workers && p.admits(&d, share.Workers, own[d.Speed].Workers, offer.Workers) {
		offer.Workers++
	}
	if offer.Workers == 0 {
		return Budget{}
	}
	return offer
}

// admits reports whether a demand gets one more worker, if its tenant owns some
// and it has been offered some already.
func (p *Pool) admits(d *Demand, share, owned, offered int) bool {
	used := p.held[d.Speed].Workers + offered
	switch {
	case owned+offered == 0:
		return used < share
	case d.Running+offered == 0 && used*4 < share*3:
		return true
	case d.Speed == Unproven:
		// These may all turn out to hang, so they go deep only in a quiet pool.
		return (sum(p.held).Workers+offered)*4 < p.size.Workers
	case d.Speed == Quick && owned+offered < fairWorkers && p.fair+offered < p.fairShare(share, d.Known):
		// A few large users, with many endpoints each, do not squeeze a small one. The
		// bound is short of seven eighths, in case all of these begin to hang.
		return used*16 < share*13
	}
	return used*2 < share
}

// fairShare is how many workers small users may have together, beyond the first of each. It
// is more than half of the share only if that leaves an eighth of the pool free, even once
// each known endpoint has taken a worker.
func (p *Pool) fairShare(share, known int) int {
	return max(share/2, share-max(p.size.Workers/8+known, p.size.Workers*5/16))
}

// share is how much requests of one speed may hold, given what the others do.
func (p *Pool) share(speed Speed) Budget {
	var workers, bytes [speeds]int
	for s, held := range p.held {
		workers[s], bytes[s] = held.Workers, held.Bytes
	}
	return Budget{Workers: shareOf(p.size.Workers, workers, speed), Bytes: shareOf(p.size.Bytes, bytes, speed)}
}

func shareOf(size int, held [speeds]int, speed Speed) int {
	held[speed] = 0
	free := size - held[Quick] - held[Unproven] - held[Slow]
	notQuick := size - size/8 - held[Unproven] - held[Slow]
	switch {
	case speed == Quick:
		return free
	case speed == Slow:
		return min(free, notQuick, (size+1)/2)
	case notQuick < 0:
		return free / 2
	}
	return min(free, notQuick)
}

func sum(held [speeds]Budget) (total Budget) {
	for _, b := range held {
		total.Workers += b.Workers
		total.Bytes += b.Bytes
	}
	return total
}
