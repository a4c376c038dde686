document.querySelector('h1').textContent = 'first'

// An edit of this file then arrives over Vite's WebSocket, with no reload.
import.meta.hot.accept()
