apiVersion: v2
name: builder
description: Paddock's builder of templates. Its values are in the paddock chart.
version: 0.1.0
appVersion: 0.1.0
