// Streams a chat with OpenAI's client, which takes its key and its host from the environment.
import OpenAI from "openai";

const stream = await new OpenAI().chat.completions.create({
  model: "lab",
  stream: true,
  messages: [{ role: "user", content: "clip clop from Node" }],
});
const words = [];
for await (const chunk of stream) {
  words.push(chunk.choices[0].delta.content);
}
console.log(words.join("|"));
