apiVersion: v2
name: router
description: Paddock's router. Its values are in the paddock chart.
version: 0.1.0
appVersion: 0.1.0
