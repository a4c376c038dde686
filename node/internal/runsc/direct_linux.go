package runsc

import "syscall"

const directIO = syscall.O_DIRECT
