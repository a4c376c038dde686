package builds_test

import "testing"

func TestAVolumeOutlivesItsSandboxes(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.run(`paddock volume create data --shared; paddock run --volume data:/data -- sh -c 'echo kept >/data/note'`)
	u.prints(`paddock create reader --volume data:/workspace/data:ro; paddock exec reader -- sh -c 'cat data/note; echo own >file'`, "reader\nkept")
	u.fails("paddock exec reader -- touch data/new", "Read-only")
	u.prints(`paddock exec "$(paddock fork reader | tee fork)" -- cat file data/note; paddock rm "$(cat fork)" >&2`, "own\nkept")

	u.run("paddock create writer --volume data:/workspace")
	u.fails("paddock fork writer", "read-only")
	u.run("paddock rm writer; paddock suspend reader")
	u.fails("paddock volume delete data", "in use by reader")
	u.prints("paddock resume reader >&2; paddock exec reader -- cat file data/note", "own\nkept")
	u.run("paddock rm reader; paddock volume delete data; kubectl wait --for=delete pvc/data --timeout=5m")
}

func TestOnlyTheNamespacesOwnVolumesAreMounted(t *testing.T) {
	t.Parallel()
	u, other := newUser(t), newUser(t)
	other.run("paddock volume create theirs")
	u.ns.Apply(t, "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: database}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}")
	u.fails("paddock create --volume theirs:/data", `no volume "theirs"`)
	u.fails("paddock create --volume "+string(other.ns)+"/theirs:/data", "cannot name a volume")
	u.fails("paddock create --volume database:/data", `no volume "database"`)
	u.fails("paddock volume delete database", `no volume "database"`)
	u.leftNothing()
}
