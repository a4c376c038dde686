apiVersion: v2
name: egress
description: Paddock's egress proxy and DNS. Its values are in the paddock chart.
version: 0.1.0
appVersion: 0.1.0
