// The messages and methods about people and their faces. types.d.ts has the conventions.

interface Subject {
  id: string;
  externalId: string;
  name: string;
  sampleCount: number;
  createTime: string;
}

interface Sample {
  id: string;
  quality: number;
  createTime: string;
  crop: string;
  fitsBetter: string;
}

interface Correction {
  id: string;
  createTime: string;
  crop: string;
  samplesSetAside: number;
}

interface Sighting {
  id: string;
  liveness: Liveness;
  camera: string;
  time: string;
  quality: number;
  crop: string;
}

interface SightingGroup {
  subject: string;
  sightings: Sighting[];
}

interface Verdict {
  outcome: string;
  message: string;
}

interface EnrollOptions {
  face?: "FACE_CHOICE_CENTER" | "FACE_CHOICE_LARGEST";
  force?: boolean;
}

type OfSubject = InGallery & { subject: string; subjectId?: string };
type Enrolled = { subject?: Subject; verdicts: Verdict[] };

interface Methods {
  "GalleryService/CreateSubject": [OfSubject, { subject: Subject }];
  "GalleryService/GetSubject": [OfSubject, { subject: Subject }];
  "GalleryService/ListSubjects": [
    InGallery & Paged & { query: string },
    { subjects: Subject[]; nextPageToken: string; totalSize: string },
  ];
  "GalleryService/RenameSubject": [OfSubject & { newName: string }, { subject: Subject }];
  "GalleryService/DeleteSubject": [OfSubject, object];
  "GalleryService/Enroll": [OfSubject & EnrollOptions & { images: Photo[] }, Enrolled];
  "GalleryService/ListSamples": [
    InGallery & Partial<OfSubject> & Paged & { crops: boolean; check?: boolean },
    { samples: Sample[]; nextPageToken: string },
  ];
  "GalleryService/DeleteSample": [OfSubject & { sampleId: string }, object];
  "GalleryService/ListCorrections": [
    OfSubject & Paged & { crops: boolean },
    { corrections: Correction[]; nextPageToken: string },
  ];
  "GalleryService/UndoCorrection": [OfSubject & { correctionId: string }, object];
  "RecognitionService/Identify": [
    InGallery & { image: Photo; liveness: LivenessRule },
    Scene & { threshold: number },
  ];
  "SightingsService/ListSightings": [
    InGallery & { crops?: boolean; sightingIds?: string[] },
    { groups: SightingGroup[]; enabled: boolean },
  ];
  "SightingsService/EnrollSightings": [OfSubject & { sightingIds: string[]; force: boolean }, Enrolled];
  "SightingsService/RejectSighting": [OfSubject & { sightingId: string }, object];
}
