apiVersion: v2
name: controller
description: Paddock's controller. Its values are in the paddock chart.
version: 0.1.0
appVersion: 0.1.0
