package coord

// Operations.
const (
	opCreate          = 1
	opDelete          = 2
	opExists          = 3
	opGetData         = 4
	opSetData         = 5
	opGetACL          = 6
	opSetACL          = 7
	opGetChildren     = 8
	opSync            = 9
	opPing            = 11
	opGetChildren2    = 12
	opMulti           = 14
	opCreate2         = 15
	opReconfig        = 16
	opCreateContainer = 19
	opDeleteContainer = 20
	opCreateTTL       = 21
	opAuth            = 100
	opSetWatches      = 101
	opClose           = -11
)

// Error codes.
const (
	codeOK            = 0
	codeUnimplemented = -6
	codeNoNode        = -101
	codeNotReadOnly   = -119
)

// Watch events.
const (
	eventCreated         = 1
	eventDeleted         = 2
	eventDataChanged     = 3
	eventChildrenChanged = 4

	xidEvent       = -1
	stateConnected = 3
)

// answer returns the frames that answer one request, and whether it ends the session.
func (t *tree) answer(request []byte) (frames []byte, last bool, err error) {
	d := &decoder{data: request}
	xid, op := d.int32(), d.int32()
	var body []byte
	code := int32(codeOK)
	switch op {
	case opPing, opClose:
	case opAuth: // Anyone may read, so credentials change nothing.
	case opSync:
		body = appendString(nil, d.string())
	case opExists, opGetData, opGetACL, opGetChildren, opGetChildren2:
		name := d.string()
		if watch := op != opGetACL && d.bool(); watch && t.changes(name) {
			code = codeUnimplemented // It would never fire.
		} else if node := t.find(name); node != nil {
			body = t.read(op, node)
		} else {
			code = codeNoNode
		}
	case opSetWatches:
		frames = t.missedEvents(d)
	case opCreate, opCreate2, opCreateContainer, opCreateTTL, opDelete, opDeleteContainer,
		opSetData, opSetACL, opMulti, opReconfig:
		code = codeNotReadOnly
	default:
		code = codeUnimplemented
	}
	return t.appendReply(frames, xid, code, body), op == opClose, d.err
}

func (t *tree) appendReply(frames []byte, xid, code int32, body []byte) []byte {
	header := appendInt32(appendInt64(appendInt32(nil, xid), t.zxid), code)
	return appendString(frames, append(header, body...))
}

func (t *tree) read(op int32, node *znode) (body []byte) {
	switch op {
	case opGetData:
		body = appendString(body, node.data)
	case opGetACL:
		const permitRead = 1
		body = appendString(appendString(appendInt32(appendInt32(body, 1), permitRead), "world"), "anyone")
	case opGetChildren, opGetChildren2:
		body = appendInt32(body, int32(len(node.children)))
		for _, child := range node.children {
			body = appendString(body, child)
		}
	}
	if op == opGetChildren {
		return body
	}
	return t.appendStat(body, node)
}

func (t *tree) appendStat(dst []byte, node *znode) []byte {
	for range 4 { // The zxids and the times of creation and of the last change.
		dst = appendInt64(dst, t.zxid)
	}
	dst = append(dst, make([]byte, 3*4+8)...) // Three versions and the owner of an ephemeral node.
	dst = appendInt32(appendInt32(dst, int32(len(node.data))), int32(len(node.children)))
	return appendInt64(dst, t.zxid) // The last change to the children.
}

// missedEvents fires the watches of a resumed session that a restart has triggered.
func (t *tree) missedEvents(d *decoder) (frames []byte) {
	restarted := d.int64() != t.zxid
	fire := func(event int32, path string) {
		frames = t.appendReply(frames, xidEvent, codeOK, appendString(appendInt32(appendInt32(nil, event), stateConnected), path))
	}
	changed := func(event int32) {
		for path := range d.strings {
			if t.nodes[path] == nil {
				fire(eventDeleted, path)
			} else if restarted {
				fire(event, path)
			}
		}
	}
	changed(eventDataChanged)
	for path := range d.strings {
		if t.nodes[path] != nil {
			fire(eventCreated, path)
		}
	}
	changed(eventChildrenChanged)
	return frames
}
