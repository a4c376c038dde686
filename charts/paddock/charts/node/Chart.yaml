apiVersion: v2
name: node
description: Paddock's node agent. Its values are in the paddock chart.
version: 0.1.0
appVersion: 0.1.0
