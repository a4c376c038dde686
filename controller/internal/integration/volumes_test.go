package integration

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestAClaimMountsOnlyAVolumeThatWasMadeForThat(t *testing.T) {
	w := shared(t)
	storage := spec("accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}")
	w.create("SandboxTemplate", "base", "metadata: {annotations: {paddock.dev/guest: inject}}, "+spec(plainPod))
	w.create("PersistentVolumeClaim", "data", `metadata: {labels: {paddock.dev/volume: "true"}}, `+storage)
	w.create("PersistentVolumeClaim", "database", storage)
	w.pool(1)
	w.warm(1)
	for name, mounts := range map[string]string{
		"job": `[{"name":"data","path":"/data","readOnly":true}]`, "unrelated": `[{"name":"database","path":"/data"}]`, "guest": `[{"name":"data","path":"/.paddock"}]`,
	} {
		w.create("SandboxClaim", name, "metadata: {annotations: {paddock.dev/volumes: '"+mounts+"'}}, "+spec("warmPoolRef: {name: pool}"))
	}
	w.claimIs("unrelated", "Ready=False/VolumeRefused")
	w.claimIs("guest", "Ready=False/VolumeRefused")
	w.equal("launch", launchType(w.served("job")), "cold")
	w.equal("volume", *await[corev1.Pod](w, "job").Spec.Volumes[0].PersistentVolumeClaim, corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data", ReadOnly: true})

	w.create("SandboxClaim", "second", `metadata: {annotations: {paddock.dev/volumes: '[{"name":"data","path":"/data"}]'}}, `+spec("warmPoolRef: {name: pool}"))
	affinity := await[corev1.Pod](w, "second").Spec.Affinity
	if affinity == nil || affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution[0].Preference.MatchFields[0].Values[0] != "node" {
		t.Errorf("a second user of the volume has the affinity %v", affinity)
	}

	// The right to mount it is looked at again for each pod.
	w.patch("PersistentVolumeClaim", "data", "metadata: {labels: null}")
	w.remove("Pod", "job")
	w.sandboxIs("job", "Stuck=True/VolumeRefused")
}
