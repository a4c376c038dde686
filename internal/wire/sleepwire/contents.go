package sleepwire

import "strings"

// ProcessesWereRunning is appended to the Ready message of a snapshot that is missing some of the user's processes. A
// snapshot without memory is missing all of them, and one with memory is missing those that gVisor does not restore.
const ProcessesWereRunning = " Processes were running."

const archivePrefix, archiveSuffix = "files.", ".tar"

// ArchiveName returns the name of the file, in a snapshot, that holds the folder with a key of AnnotationFolders.
func ArchiveName(key string) string { return archivePrefix + key + archiveSuffix }

// ArchiveKey is the inverse of ArchiveName. It returns false for a snapshot's other files.
func ArchiveKey(name string) (key string, ok bool) {
	rest, hasPrefix := strings.CutPrefix(name, archivePrefix)
	key, hasSuffix := strings.CutSuffix(rest, archiveSuffix)
	return key, hasPrefix && hasSuffix && key != ""
}

// EmptyDirPath returns where the kubelet keeps a pod's emptyDir, below its folder of pods.
func EmptyDirPath(podUID, volume string) string {
	return podUID + "/volumes/kubernetes.io~empty-dir/" + volume
}
