#!/bin/bash
if [ "$(cat /app/answer)" = "clop clop clop" ]; then echo 1; else echo 0; fi >/logs/verifier/reward.txt
