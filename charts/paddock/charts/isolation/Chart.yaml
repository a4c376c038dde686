apiVersion: v2
name: isolation
description: Paddock's RuntimeClasses and admission rules. Its values are in the paddock chart.
version: 0.1.0
appVersion: 0.1.0
