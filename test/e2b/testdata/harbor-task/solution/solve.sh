#!/bin/bash
python3 -c "import hoofbeat; print(hoofbeat.beats($(cat /app/count)))" >/app/answer
